"""Loads a page with Playwright, and counts its words with a command beside the browser.

Usage: browse.py URL
"""

import sys

from hutch import Hutch

with Hutch.browser() as browser:
    page = browser.connect_playwright().contexts[0].new_page()
    page.goto(sys.argv[1])
    browser.files.write("page.txt", page.inner_text("body"))
    print(page.title(), "has", browser.exec("wc -w < page.txt").stdout.strip(), "words")
