"use strict";
const [search, verdict, category, session, shown, commands] =
  ["search", "verdict", "category", "session", "shown", "commands"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("tbody tr")].map((row) => [row, row.textContent.toLowerCase()]);
const has = (words, wanted) => !wanted || wanted.split(" ").some((word) => words.split(" ").includes(word));

function filter() {
  const text = search.value.toLowerCase();
  for (const [row, content] of rows) {
    row.hidden = !(
      content.includes(text) &&
      has(row.dataset.verdict, verdict.value) &&
      has(row.dataset.category, category.value) &&
      ["", row.dataset.session].includes(session.value)
    );
  }
  shown.textContent = `${rows.filter(([row]) => !row.hidden).length} of ${rows.length}`;
}

for (const control of [search, verdict, category, session]) control.addEventListener("input", filter);
for (const tile of document.querySelectorAll(".tile")) {
  tile.addEventListener("click", () => {
    verdict.value = verdict.value === tile.value ? "" : tile.value;
    filter();
    commands.scrollIntoView();
  });
}
filter();
