"""Opens the folders of a run's reports and of a scan's in headless Chromium, and uses them as a reader would."""

import json
import shutil
import sys
from pathlib import Path

from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

REPORTS = Path(sys.argv[1])
MAP = Path(sys.argv[2]) / "index.html"
HOSTILE = "</title></script><script>alert(1)</script><img src=x onerror=alert(2)>"


def find(selector: str) -> WebElement:
    return browser.find_element(By.CSS_SELECTOR, selector)


def count(selector: str) -> int:
    return len(browser.find_elements(By.CSS_SELECTOR, selector))


def view() -> list[float]:
    return [float(it) for it in (find(".plot svg").get_dom_attribute("viewBox") or "").split()]


def visit(page: str | Path) -> None:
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


def shown(selector: str) -> list[str]:
    return [it.text for it in browser.find_elements(By.CSS_SELECTOR, selector) if it.is_displayed()]


def pipelines() -> list[str]:
    return [it.split(":")[0] for it in shown(".card h2")]


def use_map() -> None:
    """The stack is `THREE_PIPELINES` in python.rs. Orders keeps about 30m, and Edits 2h in dev. The rest is ok."""
    visit(MAP)
    assert pipelines() == ["Billing", "Mailer", "Search"], pipelines()

    find("[name=verdict][value=FAIL]").click()
    assert pipelines() == ["Billing"] and shown(".title") == ["Orders → Billing"]
    assert count(".card:not([hidden]) .stop.is-filtered-out") == 1
    find("[name=verdict][value=FAIL]").send_keys(Keys.ARROW_RIGHT)
    assert shown(".row .badge") == ["ok"] * 3
    find("[name=verdict][value='']").click()

    # The choices are: those that decide, prod, dev, all.
    environment = find("[name=environment]")
    environment.send_keys(Keys.DOWN, Keys.DOWN)
    assert pipelines() == ["Billing", "Search", "Mailer"] and shown(".row .badge") == ["FAIL", "ok", "FAIL", "ok"]
    environment.send_keys(Keys.DOWN)
    assert pipelines() == ["Billing", "Search", "Mailer", "Search"]
    environment.send_keys(Keys.UP, Keys.UP)
    assert pipelines() == ["Billing", "Mailer", "Search"]

    words = find("[name=words]")
    words.send_keys("LETT")
    assert pipelines() == ["Mailer"]
    words.send_keys("x")
    assert pipelines() == [] and find("output").text == "No path matches"
    words.send_keys(Keys.BACKSPACE * 5)
    assert find("output").text == "4 paths in 3 pipelines"

    assert shown(".row[open]") == []
    find(".card:not([hidden]) .mark.fail").send_keys(Keys.ENTER)
    assert shown(".row[open] .title") == ["Orders → Billing"] and "Fix" in shown(".row[open] dt")
    find(".row[open] dd a").click()
    assert find("#verdict").is_displayed() and browser.current_url.endswith("/outage/report.html")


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
        use_map()
    assert browser.get_log("browser") == []

    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    browser.get((REPORTS / "index.html").as_uri())
    find("tbody a").click()
    assert find("#verdict").text.startswith("Events were lost") and count(".plot .line") >= 5
    assert not find(".controls").is_displayed()
    browser.get(MAP.as_uri())
    assert pipelines() == ["Billing", "Mailer", "Search"] and not find("#filters").is_displayed()
    find(".mark.fail").click()
    assert "Fix" in shown(".row[open] dt")
print("5 pages worked")
