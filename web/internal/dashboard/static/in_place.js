
// Applies links and forms to the page on show, without leaving it.

// upToDate waits until the page shows the visitor's last change, and fails if that cannot be loaded.
async function upToDate() {
  submitTyped();
  while (loading && shownQuery !== location.search) await loading.done;
  if (shownQuery !== location.search) throw new Error("the page did not load");
}

// visitInPlace keeps the fragment of the link or form, so that the address opens there when it is shared.
function visitInPlace(query, target) {
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : "") + new URL(target).hash);
  checkAnswers();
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

const changeIsLoading = () => Boolean(typed) || shownQuery !== location.search;

// followWhenLoaded is for a link, such as Next, that is as old as the page on show. The change gives it its new address, or takes it away.
async function followWhenLoaded(link) {
  const words = link.textContent;
  await upToDate().catch(() => {}); // then the old address is the best there is
  if (link.isConnected && link.textContent === words) location.assign(link.href);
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
  checkAnswers();
}
