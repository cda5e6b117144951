
// Connects the other parts to the page's events. It comes last, because it runs them.

document.addEventListener("click", (event) => {
  const control = event.target.closest("button, a");
  if (!control) return;
  // The second click of a double click would land on the row that has taken an unpinned one's place.
  if (control.dataset.pin && event.detail < 2) togglePin(control.dataset.pin);
  if (control.dataset.copy) copy(control);
  if (control.id === "theme") toggleTheme();
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (control.matches("a[data-in-place]")) {
    event.preventDefault();
    followInPlace(control);
  } else if (control.matches("main :is(nav a, a.button)") && changeIsLoading()) {
    event.preventDefault();
    followWhenLoaded(control);
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-in-place], [data-diagnose]")) return;
  event.preventDefault();
  (form.matches("[data-diagnose]") ? diagnose : submitInPlace)(form);
});

document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-in-place]")) return;
  if (typed !== form) submitTyped();
  clearTimeout(typing);
  typed = form;
  checkAnswers();
  typing = setTimeout(submitTyped, 200);
});

document.addEventListener("pointermove", (event) => {
  const chart = event.target.closest?.("[data-readings]");
  if (!chart) return;
  const { from, to, first, step, readings } = chart.dataset;
  const box = chart.getBoundingClientRect();
  const index = Math.floor((+from + ((event.clientX - box.left) / box.width) * (to - from) - first) / step);
  const start = new Date((+first + index * step) * 1000).toUTCString();
  const reading = readings.split(" ")[index] || "not observed";
  chart.querySelector(".reading").textContent = `${start.slice(5, 11)} ${start.slice(17, 22)} UTC: ${reading}`;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && byId("find") && !event.target.matches("input, select")) {
    event.preventDefault();
    byId("find").focus();
  }
});

// These two run before the first paint, so that neither the theme nor the layout flickers.
root.classList.add("js");
showTheme();

document.addEventListener("DOMContentLoaded", () => {
  showAges();
  setInterval(showAges, 1000);
  markPins();
  const arrived = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (arrived && !location.hash) document.querySelector("[data-open-here]")?.scrollIntoView();
  // Back can bring a page back as it was left, and another tab can change the pins.
  addEventListener("pageshow", pinsChanged);
  addEventListener("storage", pinsChanged);
  addEventListener("pageshow", showTheme);
  addEventListener("storage", showTheme);
  document.addEventListener("visibilitychange", connect);
  addEventListener("pageshow", connect);
  addEventListener("online", connect);
  addEventListener("pagehide", disconnect);
});
