
const POLL_MILLISECONDS = 3000;

/** Redraws only when something changed, so that a reader's selection and focus stay. */
async function follow(known) {
  try {
    const answer = await fetch("report.json", { cache: "no-store" });
    if (!answer.ok) throw new Error(await answer.text());
    const latest = await answer.json();
    const content = JSON.stringify({ ...latest, generatedAt: null });
    if (content === known) renderFooter(latest);
    else render(latest);
    known = content;
    byId("stale").hidden = true;
  } catch (error) {
    fill("stale", `This page is not being updated: ${error.message}`);
    byId("stale").hidden = false;
  }
  setTimeout(() => follow(known), POLL_MILLISECONDS);
}

render(JSON.parse(byId("data").textContent));
document.querySelector("main").hidden = false;
if ("live" in root.dataset) setTimeout(follow, POLL_MILLISECONDS);
