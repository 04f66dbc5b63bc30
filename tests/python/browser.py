"""Headless Chromium, driven through its DevTools pipe."""

import base64
import json
import os
import queue
import shutil
import subprocess
import threading

from servers import LOOPBACK, wait_until

PROGRAM = shutil.which("chromium")
OPTIONS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    # It may reach nothing but the page.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    *(["--no-sandbox"] if os.getuid() == 0 else []),  # Chromium has no sandbox for root.
]


class Browser:
    """One tab. `events` holds all that the browser has reported about it."""

    def __init__(self, folder):
        redirect = 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        no_buses = {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
        self.process = subprocess.Popen(
            ["sh", "-c", redirect, PROGRAM, *OPTIONS, f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "HOME": str(folder)} | no_buses,
        )
        self.events = []
        self._answers = queue.Queue()
        self._session = {}
        threading.Thread(target=self._listen, daemon=True).start()
        self.tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=self.tab, flatten=True)
        for domain in "Log", "Network", "Runtime":
            self.call(f"{domain}.enable")

    def _listen(self):
        rest = b""
        while part := self.process.stdout.read1():
            *whole, rest = (rest + part).split(b"\0")
            for message in map(json.loads, whole):
                (self._answers.put if "id" in message else self.events.append)(message)

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self._session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        answer = self._answers.get(timeout=120)
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url, width=1100, height=800, dark=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.call("Page.navigate", url=url)

    def value(self, expression):
        """None if the expression throws, as it may while the page loads."""
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    def wait_for(self, expression):
        return wait_until(lambda: self.value(expression), expression)

    def text(self, selector):
        return self.value(f"document.querySelector('{selector}').innerText")

    def reported(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def requests(self):
        return [each["request"]["url"] for each in self.reported("Network.requestWillBeSent")]

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.process.stdin.close()  # Which tells it to end.
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
