/* Where the server takes connections. What it learns goes into `server`. */

#include "host/server/core/server.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/listener.h"
#include "lib/tls/tls.h"
#include "model/network/address.h"

#include <fcntl.h>
#include <sys/socket.h>

#define PRIVATE_SOCKET "api.sock"

static struct listener *listener;
static struct tls_context *identity;
static char *private_folder;

static void on_connection(void *context, int fd)
{
    struct stream *client = stream_from_fd(fd);
    http_server_accept(server.http, identity ? tls_accept(identity, NULL, client) : client);
}

static int parse_address(const char *text, struct address *address, int64_t *port, char **host,
                         struct error *err)
{
    const char *colon = strrchr(text, ':');
    *host = colon && colon > text ? xstrndup(text, (size_t)(colon - text)) : xstrdup("127.0.0.1");
    AUTO_FREE char *bare = xstrndup(*host + (**host == '['), strcspn(*host + (**host == '['), "]"));
    if (parse_integer(colon ? colon + 1 : text, 0, UINT16_MAX, port, err) == 0 &&
        address_parse(strcasecmp(*host, "localhost") == 0 ? "127.0.0.1" : bare, address) &&
        (**host == '[') == !!strchr(bare, ':'))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "--listen: \"%.100s\" is not an address and a port", text);
    return error_hint(err, "write it like 127.0.0.1:7800 or [::1]:7800");
}

static int load_identity(struct error *err)
{
    const char *chain = server.args.tls_cert, *key = server.args.tls_key;
    if (!chain)
        return key ? fail(err, ERR_INVALID_ARGUMENT, "--tls-key needs a --tls-cert") : 0;
    if ((identity = tls_context_load(chain, key ?: chain, err)))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "cannot use the certificate in %s with the key in %s: %s", chain,
         key ?: chain, err->message);
    return error_hint(err, "both must be PEM, and the key must have no password");
}

static int check_exposure(const struct address *address, const char *host, struct error *err)
{
    server.is_https = identity || server.args.behind_tls_proxy;
    if (server.is_https || address_classify(address) == ADDRESS_LOOPBACK)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "plain HTTP on %s would show the key and every login to the network",
         host);
    return error_hint(err, "give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy does TLS");
}

int listen_on_network(char **url, struct error *err)
{
    struct address ip;
    int64_t port;
    AUTO_FREE char *host = NULL;
    const char *text = server.args.listen;
    if (parse_address(text, &ip, &port, &host, err) < 0 || load_identity(err) < 0 ||
        check_exposure(&ip, host, err) < 0)
        return -1;
    union socket_address address;
    socklen_t size = address_to_socket(&ip, (int)port, &address);
    /* Connections inherit keep-alive, with which the kernel notices a client that has vanished. */
    AUTO_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0) {
        fail_errno(err, "cannot listen on %s", text);
        return error_hint(err, "choose another address or port with --listen");
    }
    server.port = ntohs(address.v4.sin_port); /* at the same place in both families */
    listener = listener_create(take_fd(&fd), on_connection, NULL);
    *url = xasprintf("http%s://%s:%d", identity ? "s" : "", host, server.port);
    return 0;
}

int listen_privately(char **path, struct error *err)
{
    char folder[] = "/tmp/hutch-sdk-XXXXXX";
    if (!mkdtemp(folder))
        return fail_errno(err, "cannot create a folder in /tmp");
    private_folder = xstrdup(folder);
    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = unix_listen(dir_fd, PRIVATE_SOCKET, err);
    if (fd < 0)
        return -1;
    listener = listener_create(fd, on_connection, NULL);
    *path = xasprintf("%s/" PRIVATE_SOCKET, folder);
    return 0;
}

void listen_stop(void)
{
    listener_destroy(TAKE(listener));
    if (private_folder)
        remove_tree(AT_FDCWD, private_folder, IGNORE_ERROR);
}
