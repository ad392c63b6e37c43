"""Headless Chromium, and the web page as a person uses it."""

import shutil

from harness import wait_for
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


def chromium():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, daemon, width=1400):
        self.driver.set_window_size(width, 1300)
        self.driver.get(daemon.url)
        return self

    def find(self, selector):
        showing = "const node = document.querySelector(arguments[0]);"
        showing += "return node?.checkVisibility() && node"
        return wait_for(lambda: self.run(showing, selector), selector)

    def text(self, selector):
        text = self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)
        return text.replace("\N{NO-BREAK SPACE}", " ")

    def see(self, selector, words):
        wait_for(lambda: words in self.text(selector), f"{words!r} in {selector}")

    def fill(self, name, text):
        self.find(f"#field-{name}").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def press(self, label, within="body"):
        self.see(within, label)
        self.find(within).find_element(By.XPATH, f".//button[starts-with(., '{label}')]").click()

    def picture(self, name):
        return self.run(
            """const canvas = document.createElement("canvas");
            canvas.getContext("2d").drawImage(document.getElementById(arguments[0]), 0, 0);
            return canvas.toDataURL();""",
            name,
        )

    def rows(self):
        return self.run("return [...document.querySelectorAll('#jobs li')].map((row) => row.id)")
