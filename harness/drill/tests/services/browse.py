"""Opens the reports in the folder given in headless Chromium, and uses them as a reader would."""

import json
import shutil
import sys
from pathlib import Path

from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

REPORTS = Path(sys.argv[1])
HOSTILE = "</title></script><script>alert(1)</script><img src=x onerror=alert(2)>"


def find(selector: str) -> WebElement:
    return browser.find_element(By.CSS_SELECTOR, selector)


def count(selector: str) -> int:
    return len(browser.find_elements(By.CSS_SELECTOR, selector))


def view() -> list[float]:
    return [float(it) for it in (find(".plot svg").get_dom_attribute("viewBox") or "").split()]


def visit(page: str) -> None:
    browser.get_log("performance")
    url = (REPORTS / page).as_uri()
    browser.get(url)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = {it["params"]["request"]["url"] for it in events if it["method"] == "Network.requestWillBeSent"}
    assert {it for it in requests if not it.startswith(("data:", "chrome:"))} == {url}, requests
    assert count("img") == 0
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth"), page


def use_charts(events: int) -> None:
    plot = find(".plot")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    width = plot.size["width"]
    ActionChains(browser).move_to_element_with_offset(plot, width // 2 - 2, 0).perform()
    assert f"produced: {events}" in find(".tip").text, find(".tip").text
    ActionChains(browser).move_to_element(plot).click_and_hold().move_by_offset(width // 4, 0).release().perform()
    assert abs(view()[0] - 50) < 1 and abs(view()[2] - 25) < 1, view()
    plot.send_keys("0")
    assert view() == [0, 0, 100, 100]
    plot.send_keys(Keys.END, "+")
    assert view()[2] == 50 and f"produced: {events}" in find(".tip").text


options = ChromeOptions()
# The last of these keeps the browser's own background traffic on this machine.
for argument in ["--headless=new", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"]:
    options.add_argument(argument)
options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
driver = shutil.which("chromedriver")
assert driver, "install chromium and chromium-driver"

with Chrome(options, ChromeService(driver)) as browser:
    for screen in [1280, 375]:
        metrics = {"width": screen, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        for name, verdict, events in [
            ("pass", "No event was lost", 3),
            ("inconclusive", "The drill proved nothing", 3),
            ("fail", "Events were lost", 120),
        ]:
            visit(f"{name}/report.html")
            assert find("#verdict").text.startswith(verdict) and name in find(".badge").text.lower()
            assert count(".plot") >= 4 and count(".plot .line") >= 5 and count(".pipeline rect") >= 4
            use_charts(events)
        assert find("#scenario").text.startswith(HOSTILE) and HOSTILE in browser.title
        visit("index.html")
        assert find("tbody a").text.startswith(HOSTILE)
    assert browser.get_log("browser") == []

    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    find("tbody a").click()
    assert find("#verdict").text.startswith("Events were lost") and count(".plot .line") >= 5
    assert not find(".controls").is_displayed()
print("4 pages worked")
