# A web server, and a headless browser that shows its page.
#
#   hutch start -f examples/computers/site.yaml
#   hutch call site browser_read
name: site
net: none
screen: page
apps:
  - name: web
    command: |
      mkdir -p site && cd site
      test -e index.html || echo '<h1>Hello from Hutch</h1>' > index.html
      exec python3 -m http.server --bind 127.0.0.1 8000
    ready:
      - {http: /, port: 8000}
    restart: on-failure
  - browser:
      url: http://127.0.0.1:8000/
      size: 1024x768
