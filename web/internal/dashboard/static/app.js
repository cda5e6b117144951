// Adds live updates, pins, copy buttons and a theme switch to pages that are complete without it.
// All markup comes from the server: this script fetches pages and merges them into the one on show.
"use strict";

const root = document.documentElement;
const all = (selector) => document.querySelectorAll(selector);
const byId = (id) => document.getElementById(id);

// Storage is kept apart by base path, since several monitors can share an origin. A browser may refuse it.
const stored = {
  key: (name) => `swarmvitals${root.dataset.base}:${name}`,
  get(name) {
    try {
      return JSON.parse(localStorage.getItem(this.key(name)));
    } catch {
      return null;
    }
  },
  set(name, value) {
    try {
      localStorage.setItem(this.key(name), JSON.stringify(value));
    } catch {
      announce("This browser does not let the page remember that.");
    }
  },
};

function announce(text) {
  byId("announcer").textContent = text;
}

// Merging

const keyOf = (node) => node.getAttribute?.("id") ?? node.dataset?.peer;

// merge makes a node look like another and keeps the nodes that both have, with their focus, scroll and typed text.
function merge(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep") || node.isEqualNode(wanted)) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  mergeChildren(node, wanted);
}

function mergeChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => keyOf(node) ?? node.nodeName);
  const children = [...wanted.childNodes].map((child) => {
    const match = spare.get(keyOf(child) ?? child.nodeName)?.pop();
    if (match?.nodeName !== child.nodeName) {
      match?.remove();
      return child;
    }
    merge(match, child);
    return match;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function show(parent, wanted) {
  const focused = document.activeElement;
  mergeChildren(parent, wanted);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  showAges();
  markPins();
}

// clockOffset is how far the monitor's clock is ahead of the visitor's, in milliseconds.
let clockOffset = 0;

async function fetchPage(url, options) {
  const reply = await fetch(url, { cache: "no-cache", ...options });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.getElementById("main")) throw new Error(`${url} answered ${reply.status}`);
  const offset = Date.parse(reply.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 5000 ? offset : 0;
  return page;
}

// Live updates

// The stream has an event for each of these, and the root element has the version on show, if the page shows any.
const streamed = ["swarm", "fleet"];
let stream, retry;
let failures = 0;

// shownQuery is that of the page on show. It differs from the address bar's until a change has loaded.
let shownQuery = location.search;
// loading is the fetch of the page that is under way, if there is one.
let loading;

function recovered() {
  failures = 0;
  byId("disconnected").hidden = true;
}

// refresh lets a fetch of the same query finish first, so that a slow link still gets pages. A fetch of another is dropped.
function refresh() {
  if (loading?.query === location.search) {
    loading.again = true;
    return;
  }
  loading?.controller.abort();
  const mine = (loading = { query: location.search, controller: new AbortController() });
  mine.done = load(mine).finally(() => {
    if (loading !== mine) return;
    loading = undefined;
    if (mine.again) refresh();
  });
}

async function load({ query, controller: { signal } }) {
  try {
    const page = await fetchPage(location.pathname + query, { signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) });
    if (signal.aborted) return;
    document.title = page.title;
    merge(byId("style"), page.getElementById("style")); // it changes when the monitor is upgraded
    for (const kind of streamed) root.dataset[kind] = page.documentElement.dataset[kind];
    if (!byId("main").hasAttribute("data-still")) {
      byId("main").className = page.getElementById("main").className;
      show(byId("main"), page.getElementById("main"));
    }
    for (const id of ["banners", "age"]) show(byId(id), page.getElementById(id));
    shownQuery = query;
    await showPinned();
    recovered();
  } catch {
    if (!signal.aborted) reconnectLater();
  }
}

function disconnect() {
  stream?.close();
  clearTimeout(retry);
}

// A hidden tab gives up its stream, because a browser opens only six connections to one HTTP/1 server.
function connect() {
  disconnect();
  if (document.hidden) return;
  stream = new EventSource(`${root.dataset.base}/api/v2/stream?heartbeat=${root.dataset.heartbeat}`);
  stream.onerror = () => (stream.readyState === EventSource.CLOSED ? poll() : reconnectLater());
  stream.addEventListener("heartbeat", expectEvent);
  expectEvent();
  for (const kind of streamed) {
    stream.addEventListener(kind, (event) => {
      expectEvent();
      if (!root.dataset[kind]) return;
      if (root.dataset[kind] === JSON.parse(event.data).version && shownQuery === location.search) recovered();
      else refresh();
    });
  }
}

// A monitor can freeze, and a connection can die, without an error. The page says so before a second heartbeat is missed.
function expectEvent() {
  clearTimeout(retry);
  retry = setTimeout(() => {
    byId("disconnected").hidden = false;
    connect();
  }, 1750 * root.dataset.heartbeat);
}

// poll is for a stream that was refused, as when the monitor has all that it can hold.
function poll() {
  disconnect();
  retry = setTimeout(connect, 1000 * root.dataset.heartbeat * (1 + Math.random()));
  refresh();
}

function reconnectLater() {
  disconnect();
  retry = setTimeout(() => {
    if (failures++ > 0) byId("disconnected").hidden = false; // one drop is normal: a restart, or leaving the page
    connect();
  }, 1000 + Math.min(failures, 5) * 2000 * (1 + Math.random()));
}

// Times

function ago(seconds) {
  if (seconds < 2) return "just now";
  if (seconds < 90) return `${Math.round(seconds)} s ago`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min ago`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h ago`;
  return `${Math.round(seconds / 86400)} days ago`;
}

function showAges() {
  for (const time of all("time[data-ago]")) {
    const text = ago((Date.now() + clockOffset - Date.parse(time.dateTime)) / 1000);
    if (time.textContent !== text) time.textContent = text;
  }
}

// Pins are peer IDs and public names.

const pins = () => stored.get("pins") ?? [];

function markPins() {
  const pinned = new Set(pins());
  for (const button of all("[data-pin]")) button.setAttribute("aria-pressed", pinned.has(button.dataset.pin));
  for (const row of all("[data-peer]")) {
    row.classList.toggle("pinned", pinned.has(row.dataset.peer) || pinned.has(row.querySelector(".name")?.textContent));
  }
}

const pinsQuery = () => String(new URLSearchParams(pins().map((pin) => ["pin", pin])));

async function showPinned() {
  const section = byId("pinned");
  if (!section) return;
  const query = pinsQuery();
  const page = query && (await fetchPage(`${root.dataset.base}/search?${query}`, { signal: AbortSignal.timeout(60_000) }));
  if (query !== pinsQuery()) return; // a later call shows them
  if (page) show(section, page.getElementById("pins"));
  section.hidden = !page;
}

function pinsChanged() {
  markPins();
  showPinned().catch(reconnectLater);
}

function togglePin(pin) {
  const others = pins().filter((other) => other !== pin);
  const added = others.length === pins().length;
  announce(added ? "Pinned to the overview." : "Unpinned.");
  stored.set("pins", added ? [...others, pin].slice(-50) : others);
  pinsChanged();
}

// Controls

// upToDate waits until the page shows the visitor's last change, and fails if that cannot be loaded.
async function upToDate() {
  submitTyped();
  while (loading && shownQuery !== location.search) await loading.done;
  if (shownQuery !== location.search) throw new Error("the page did not load");
}

async function copy(button) {
  const label = button.querySelector("span");
  label.toggleAttribute("data-keep", true); // or a live update would take the answer away
  label.textContent = "Copying…";
  try {
    await upToDate();
    const source = byId(button.dataset.copy);
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(source.textContent);
    } else {
      // Private swarms are often served over plain HTTP, where there is no clipboard API.
      getSelection().selectAllChildren(source);
      if (!document.execCommand("copy")) throw new Error("the browser refused");
    }
    label.textContent = "Copied";
  } catch {
    label.textContent = "Not copied"; // a browser allows it only shortly after the click
  }
  announce(label.textContent);
  setTimeout(() => {
    label.textContent = "Copy";
    label.removeAttribute("data-keep");
  }, 2000);
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  stored.set("theme", root.dataset.theme === system ? null : root.dataset.theme);
}

// visitInPlace keeps the fragment of the link or form, so that the address opens there when it is shared.
function visitInPlace(query, target) {
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : "") + new URL(target).hash);
  refresh();
}

// followInPlace takes from a link only the parameter that its data-in-place names, if it names one.
// The rest of the link is as old as the page on show, and would undo a change that is still loading.
function followInPlace(link) {
  submitTyped();
  const wanted = new URLSearchParams(link.search);
  const name = link.dataset.inPlace;
  if (!name) return visitInPlace(wanted, link.href);
  const query = new URLSearchParams(location.search);
  let value = wanted.get(name);
  if (name === "sort") {
    query.delete("page");
    if (value === query.get(name)) value = value.startsWith("-") ? value.slice(1) : `-${value}`; // a second click
  }
  if (value) query.set(name, value);
  else query.delete(name);
  visitInPlace(query, link.href);
}

// submitInPlace changes the settings that a form shows, and keeps the page's others.
// What is not valid is sent too, so that the page says what is wrong with it.
function submitInPlace(form) {
  const query = new URLSearchParams(location.search);
  for (const place of ["cursor", "page"]) if (!form.elements[place]) query.delete(place);
  for (const { name, value, validity } of form.querySelectorAll("select, input:not([type=hidden])")) {
    if (value || !validity.valid) query.set(name, value || "?");
    else query.delete(name);
  }
  visitInPlace(query, form.action);
}

// typed is the form whose last change waits for a pause in the typing.
let typed, typing;

function submitTyped() {
  clearTimeout(typing);
  if (typed) submitInPlace(typed);
  typed = undefined;
}

async function diagnose(form) {
  const button = form.querySelector("button");
  const result = byId("diagnosis");
  const say = (text) => {
    result.replaceChildren(Object.assign(document.createElement("p"), { className: "callout busy", textContent: text }));
    announce(text);
  };
  button.disabled = true;
  result.hidden = false;
  say("Checking now. A peer that does not answer takes several seconds.");
  try {
    const page = await fetchPage(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    show(result, page.getElementById("diagnosis"));
    announce(result.querySelector(".callout").textContent);
    // The address names the diagnosis, so that Back and a reload bring it back.
    const link = byId("diagnosis-link");
    if (link) {
      const query = new URLSearchParams(link.pathname === location.pathname ? link.search : location.search);
      query.set("diagnosis", new URLSearchParams(link.search).get("diagnosis"));
      history.replaceState(null, "", `${location.pathname}?${query}`);
      shownQuery = location.search;
    }
  } catch {
    say("The monitor did not answer, so nothing was checked.");
  }
  button.disabled = false;
  if (document.activeElement === document.body) button.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("button, a");
  if (!control) return;
  // The second click of a double click would land on the row that has taken an unpinned one's place.
  if (control.dataset.pin && event.detail < 2) togglePin(control.dataset.pin);
  if (control.dataset.copy) copy(control);
  if (control.id === "theme") toggleTheme();
  if (control.matches("a[data-in-place]") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followInPlace(control);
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
if (stored.get("theme")) root.dataset.theme = stored.get("theme");

document.addEventListener("DOMContentLoaded", () => {
  showAges();
  setInterval(showAges, 1000);
  markPins();
  const arrived = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (arrived && !location.hash) document.querySelector("[data-open-here]")?.scrollIntoView();
  // Back can bring a page back as it was left, and another tab can change the pins.
  addEventListener("pageshow", pinsChanged);
  addEventListener("storage", pinsChanged);
  document.addEventListener("visibilitychange", connect);
  addEventListener("pageshow", connect);
  addEventListener("online", connect);
  addEventListener("pagehide", disconnect);
});
