// Hover and zoom. The charts are complete without this script.
(() => {
  const root = document.getElementById("charts");
  const { times, xs, segments, series } = JSON.parse(root.dataset.charts);
  const all = (selector, within = root) => [...within.querySelectorAll(selector)];
  const plots = all(".plot");
  const rows = all(".ticks").map((row) => ({ row, whole: [...row.children] }));
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const element = (tag, className, parent) => parent.appendChild(Object.assign(document.createElement(tag), { className }));

  // The part of the axis on show, and the reading under the cursor.
  let view = { left: 0, width: 100 };
  let reading = 0;

  function spell(seconds, most) {
    let left = Math.round(seconds * 1000);
    const parts = [];
    for (const [size, unit] of [[864e5, "d"], [36e5, "h"], [6e4, "m"], [1e3, "s"], [1, "ms"]]) {
      if (left >= size) parts.push(Math.floor(left / size) + unit);
      left %= size;
    }
    return parts.slice(0, most).join(" ") || "0s";
  }

  function timeAt(x) {
    const it = segments.find((segment) => x <= segment.right) ?? segments.at(-1);
    return it.from_s + ((x - it.left) / (it.right - it.left)) * (it.to_s - it.from_s);
  }

  function zoom(left, width) {
    width = clamp(width, 0.2, 100);
    view = { left: clamp(left, 0, 100 - width), width };
    root.classList.toggle("is-zoomed", width < 100);
    for (const svg of all(".zoomed")) svg.setAttribute("viewBox", `${view.left} 0 ${width} 100`);
    for (const { row, whole } of rows) {
      row.replaceChildren(...(width < 100 ? [] : whole));
      for (const x of width < 100 ? [0, 25, 50, 75, 100] : []) {
        const tick = element("span", x % 50 ? "minor" : "", row);
        const time = timeAt(view.left + (width * x) / 100);
        tick.textContent = spell(time > 10 ? Math.round(time) : time, 4);
        tick.style.setProperty("--x", x);
      }
    }
    hide();
  }

  const middle = (index) => ((xs[index - 1] ?? 0) + xs[index]) / 2;
  const percent = (x) => ((x - view.left) / view.width) * 100;
  const readingAt = (x) => (xs.some((end) => end >= x) ? xs.findIndex((end) => end >= x) : xs.length - 1);

  function scale(factor, centre = view.left + view.width / 2) {
    zoom(centre - (centre - view.left) * factor, view.width * factor);
  }

  function hide() {
    for (const it of all(".cursor, .tip, .selection")) it.remove();
  }

  function show(plot, x) {
    hide();
    const at = clamp(percent(x), 0, 100);
    for (const each of plots) element("div", "cursor", each).style.left = `${at}%`;
    const values = all(".key", plot.parentElement).map((key) => {
      const { values, seconds } = series[key.dataset.series];
      return `${key.dataset.name}: ${seconds ? spell(values[reading], 2) : values[reading].toLocaleString("en")}`;
    });
    const tip = element("div", "tip", plot);
    tip.role = "status";
    tip.textContent = [`${spell(times[reading - 1] ?? 0, 4)} to ${spell(times[reading], 4)}`, ...values].join("\n");
    Object.assign(tip.style, at < 50 ? { left: `calc(${at}% + 10px)` } : { right: `calc(${100 - at}% + 10px)` });
  }

  for (const plot of plots) {
    let dragFrom = null;
    const position = (event) => {
      const box = plot.getBoundingClientRect();
      return view.left + clamp((event.clientX - box.left) / box.width, 0, 1) * view.width;
    };
    const follow = (event) => {
      const x = position(event);
      reading = readingAt(x);
      show(plot, x);
      if (dragFrom === null) return;
      const [left, right] = [percent(Math.min(dragFrom, x)), percent(Math.max(dragFrom, x))];
      Object.assign(element("div", "selection", plot).style, { left: `${left}%`, width: `${right - left}%` });
    };
    plot.addEventListener("pointermove", follow);
    plot.addEventListener("pointerdown", (event) => {
      dragFrom = position(event);
      plot.setPointerCapture(event.pointerId);
      follow(event);
    });
    plot.addEventListener("pointerup", (event) => {
      const [from, to] = [dragFrom ?? position(event), position(event)];
      dragFrom = null;
      if (Math.abs(to - from) > view.width / 50) zoom(Math.min(from, to), Math.abs(to - from));
    });
    plot.addEventListener("pointercancel", () => (dragFrom = null));
    plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
    plot.addEventListener("blur", hide);
    plot.addEventListener("dblclick", () => zoom(0, 100));
    plot.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, Home: -xs.length, End: xs.length }[event.key];
      const factor = { "+": 0.5, "=": 0.5, "-": 2, 0: 1e6 }[event.key];
      if ((!step && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      reading = clamp(reading + (step ?? 0) * (event.shiftKey ? 20 : 1), 0, xs.length - 1);
      const x = middle(reading);
      if (factor) scale(factor, x);
      if (x < view.left || x > view.left + view.width) zoom(x - view.width / 2, view.width);
      show(plot, x);
    });
  }

  for (const button of all("[data-zoom]")) button.addEventListener("click", () => scale(Number(button.dataset.zoom)));
  root.querySelector(".controls").hidden = false;
})();
