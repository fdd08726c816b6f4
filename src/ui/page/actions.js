
// Steering a run. Nothing is done until its preview has been shown.

const VERBS = { approve: "Approve", suspend: "Suspend", resume: "Resume", retry: "Retry", rollback: "Roll back", abort: "Abort" };
let pendingOffer = null;

function offerButton(offer) {
  const attributes = { id: `offer-${offer.verb}`, class: offer.verb === "approve" ? "primary" : "", type: "button" };
  return el("button", { ...attributes, click: () => propose(offer) }, `${VERBS[offer.verb]}…`);
}

function refuse(error) {
  fill("refusal", error?.message);
  byId("refusal").hidden = !error;
}

async function propose(offer) {
  pendingOffer = offer;
  fill("confirm-title", `${VERBS[offer.verb]} ${offer.run}`);
  fill("effect", offer.effect);
  fill("proceed", VERBS[offer.verb]);
  fill("preview", "Looking…");
  refuse(null);
  byId("proceed").disabled = true;
  byId("confirm").showModal();
  byId("cancel").focus();
  const shown = await ask("/api/act", { offer, preview: true }).catch((error) => error);
  if (pendingOffer !== offer) return;
  const failed = shown instanceof Error;
  fill("preview", !failed && shown);
  refuse(failed ? shown : null);
  byId("proceed").disabled = failed;
}

async function proceed() {
  const offer = pendingOffer;
  byId("proceed").disabled = true;
  try {
    const printed = await ask("/api/act", { offer, preview: false });
    byId("confirm").close();
    // These two print the name of the run that they create.
    if (["retry", "rollback"].includes(offer.verb)) location.hash = `#/run/${printed.trim().split("\n").at(-1)}`;
    else refresh();
  } catch (error) {
    refuse(error);
  }
}

byId("proceed").addEventListener("click", proceed);
byId("cancel").addEventListener("click", () => byId("confirm").close());
