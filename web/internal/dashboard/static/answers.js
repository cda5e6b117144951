
// Keeps an answer from standing beside a question that it is not the answer to.
// An answer is a live region that follows a form which is applied in place.

// lost is true from a failure to reach the monitor until the page is up to date again.
let lost = false;

function isAnswered(form) {
  const shown = new URLSearchParams(shownQuery);
  const asked = new URLSearchParams(location.search);
  const fields = [...form.querySelectorAll("select, input:not([type=hidden])")];
  return typed !== form && fields.every(({ name }) => shown.get(name) === asked.get(name));
}

// checkAnswers also takes away a go-ahead, such as "Safe to stop", that the monitor can no longer vouch for.
function checkAnswers() {
  for (const form of all("form[data-in-place]")) {
    const answer = form.parentElement.querySelector(":scope > [aria-live]");
    if (!answer) continue;
    const isOutdated = !isAnswered(form) || (lost && answer.querySelector(".callout.ok"));
    if (isOutdated) answer.dataset.outdated = lost ? "No answer: this page has lost the monitor." : "Asking the monitor…";
    else delete answer.dataset.outdated;
  }
}

function setLost(isLost) {
  lost = isLost;
  checkAnswers();
}
