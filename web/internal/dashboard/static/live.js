
// Follows the monitor's stream, and loads the page again when it has changed.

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
  setLost(!byId("restarted").hidden);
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
    merge(byId("style"), page.getElementById("style")); // it changes when the monitor is upgraded
    for (const kind of streamed) root.dataset[kind] = page.documentElement.dataset[kind];
    // A monitor that has started with nothing has no page to offer yet, so the reader keeps this one, and their place in it.
    const waiting = page.getElementById("main").hasAttribute("data-unread") && !byId("main").hasAttribute("data-unread");
    byId("restarted").hidden = !waiting;
    if (waiting) {
      byId("main").classList.add("stale");
      return recovered();
    }
    document.title = page.title;
    byId("main").toggleAttribute("data-unread", page.getElementById("main").hasAttribute("data-unread"));
    if (!byId("main").hasAttribute("data-still")) showMain(page.getElementById("main"));
    else byId("main").classList.remove("stale");
    for (const id of ["viewer", "banners", "age"]) show(byId(id), page.getElementById(id));
    shownQuery = query;
    checkAnswers();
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
    setLost(true);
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
  setLost(true);
  disconnect();
  retry = setTimeout(() => {
    if (failures++ > 0) byId("disconnected").hidden = false; // one drop is normal: a restart, or leaving the page
    connect();
  }, 1000 + Math.min(failures, 5) * 2000 * (1 + Math.random()));
}
