// Filters the map of a scan, and highlights the paths whose rows are open. The map is complete without this script.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const form = document.getElementById("filters");
  const list = document.getElementById("pipelines");
  const cards = all(".card").map((card) => ({ card, rows: all(".row", card), parts: all("[data-paths]", card) }));
  const rows = cards.flatMap((it) => it.rows);
  const rowOf = new Map(rows.map((row) => [row.dataset.path, row]));
  // The rows of the paths that a box, an arrow or a label belongs to.
  const rowsOf = (part) => part.dataset.paths.split(" ").map((path) => rowOf.get(path));
  const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

  function filter() {
    const { verdict, environment, words, shown } = form.elements;
    const wanted = words.value.toLowerCase().replaceAll("→", "->").split(/\s+/);
    const found = rows.filter(({ dataset }) =>
      dataset.environments.split(" ").includes(environment.value) &&
      wanted.every((word) => dataset.names.toLowerCase().includes(word)));
    const withVerdict = (value) => found.filter((row) => !value || row.dataset.verdict === value);
    for (const radio of verdict) radio.nextElementSibling.textContent = withVerdict(radio.value).length;
    const kept = new Set(withVerdict(verdict.value));
    for (const row of rows) row.hidden = !kept.has(row);

    for (const it of cards) {
      // A pipeline takes its place and its colour from the worst of its paths that are left.
      const worst = it.rows.find((row) => !row.hidden);
      it.card.hidden = !worst;
      if (!worst) continue;
      it.rank = Number(worst.dataset.rank);
      it.card.className = worst.className.replace("row", "card");
      for (const part of it.parts) part.classList.toggle("is-filtered-out", rowsOf(part).every((row) => row.hidden));
    }
    const visible = cards.filter((it) => !it.card.hidden).sort((one, other) => one.rank - other.rank);
    list.append(...visible.map((it) => it.card));
    shown.value = kept.size ? `${counted(kept.size, "path")} in ${counted(visible.length, "pipeline")}` : "No path matches";
  }

  for (const { card, parts } of cards) {
    const highlight = () => parts.forEach((part) => part.classList.toggle("is-selected", rowsOf(part).some((row) => row.open)));
    card.addEventListener("toggle", highlight, true);
    card.addEventListener("click", (event) => {
      const part = event.target.closest("[data-paths]");
      if (!part) return;
      event.preventDefault();
      // A label is about one path. For a box or an arrow, take the worst path through it.
      const own = rowOf.get(part.getAttribute("href")?.replace("#path-", ""));
      const row = [own, ...rowsOf(part)].find((it) => it && !it.hidden);
      if (!row) return;
      for (const other of all(".row", card)) other.open = other === row;
      row.querySelector("summary").focus({ preventScroll: true });
      row.scrollIntoView({ block: "nearest" });
    });
  }

  // With a filter for environments, those that are only counted need no fold of their own.
  list.append(...cards.map((it) => it.card));
  document.getElementById("counted")?.remove();
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  filter();
})();
