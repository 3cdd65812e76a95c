"""Debian's Chromium, headless, on local files only. It resolves no name and does no networking of its own."""

import contextlib
from pathlib import Path

from playwright.sync_api import sync_playwright

from support import require

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextlib.contextmanager
def chromium():
    program = require("chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def opened(browser, path, width=1200, **options):
    """Fails at the end if the page logged, threw, opened a dialog or asked for anything but itself."""
    address, faults = Path(path).resolve().as_uri(), []
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"error: {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or faults.append(f"request: {request.url}"))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert faults == [], faults
