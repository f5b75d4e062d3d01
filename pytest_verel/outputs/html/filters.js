"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const search = document.getElementById("search");
let grader = null;

function filter() {
  const effects = all(".filters input:checked").map((box) => box.value);
  const words = search.value.trim().toLowerCase();
  for (const finding of all(".finding")) {
    finding.hidden =
      !effects.includes(finding.dataset.effect) ||
      (grader !== null && finding.dataset.grader !== grader) ||
      !finding.textContent.toLowerCase().includes(words);
  }
  for (const card of all(".grader")) {
    card.setAttribute("aria-pressed", card.dataset.grader === grader);
  }
  document.getElementById("empty").hidden = all(".finding:not([hidden])").length > 0;
}

for (const card of all(".grader")) {
  card.addEventListener("click", () => {
    grader = grader === card.dataset.grader ? null : card.dataset.grader;
    filter();
  });
}
document.querySelector(".filters").addEventListener("input", filter);
document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || preferred) === "dark" ? "light" : "dark";
});
filter();
