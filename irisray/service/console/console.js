// Whatever comes from a user or from the service enters the page as a text node, never as markup.
const PAGE = 50;
const QUALITY = {
  score: "Overall, of 100",
  usable_area: "Iris in sight, %",
  sharpness: "Sharpness, of 100",
  iris_radius: "Iris radius, pixels",
};
const SPECTRA = { nir: "near-infrared", vis: "visible light" };
const byId = (id) => document.getElementById(id);
const show = (id, ...nodes) => byId(id).replaceChildren(...nodes.flat().filter(Boolean));
const number = (value) => Math.round(value).toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
let secret = "";
let rights = null;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// A name is set apart, so that right-to-left letters in it can't reorder the words around it.
const name = (text) => make("bdi", {}, text);
const paragraph = (...parts) => make("p", {}, ...parts);
const heading = (...parts) => make("h3", { tabIndex: -1 }, ...parts);
const note = (kind, title, ...lines) => make("div", { className: `note ${kind}` }, heading(title), lines);
const figure = (src, alt) => make("figure", {}, make("img", { src, alt }), make("figcaption", {}, alt));

function table(titles, rows) {
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const parts = [make("thead", {}, row("th", titles)), make("tbody", {}, rows.map((one) => row("td", one)))];
  return make("div", { className: "wide" }, make("table", {}, parts));
}

function button(text, about, work, className = "") {
  return make("button", { className, ariaLabel: `${text} ${about}`, onclick: () => attempt(work) }, text);
}

async function attempt(work) {
  show("trouble");
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") show("trouble", error.message);
  }
}

// A later request with the same turn cancels the earlier, whose answer could otherwise be shown for the wrong photo.
const turns = {};
function newTurn(turn) {
  turns[turn]?.abort();
  return (turns[turn] = new AbortController()).signal;
}

async function request(method, route, query = {}, files = [], signal = undefined) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== ""));
  const body = files.length ? new FormData() : undefined;
  for (const file of files) body.append("image", file);
  const headers = { Authorization: `Bearer ${secret}` };
  const reply = await fetch(`v1/${route}?${given}`, { method, headers, body, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service can't be reached, or the file can't be read.");
  });
  const kind = reply.headers.get("Content-Type");
  if (kind === "image/png") return reply.blob();
  if (kind !== "application/json") throw new Error(`The service answered with status ${reply.status}.`);
  const answer = await reply.json();
  // Some refusals come with the usual answer, which says more.
  if (answer.error && Object.keys(answer).length === 1) throw new Error(`Not done: ${answer.error.message}.`);
  return answer;
}

function onSubmit(id, work) {
  const form = byId(id);
  form.onsubmit = async (event) => {
    event.preventDefault();
    form.ariaBusy = "true";
    const { image, ...fields } = Object.fromEntries(new FormData(form));
    await attempt(() => work(fields, [...(form.elements.image?.files ?? [])], form));
    form.ariaBusy = "false";
  };
}

function turnPage() {
  const links = [...document.querySelectorAll("nav a:not([hidden])")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  const page = rights ? current.hash.slice(1) : "sign-in";
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `${page}-page`;
  show("trouble");
  (rights ? byId(`${page}-page`).querySelector("h2") : byId("sign-in").elements.token).focus();
  if (page === "state") byId("state").requestSubmit();
}

onSubmit("sign-in", async ({ token }, _, form) => {
  secret = token.trim();
  if (!/^[!-~]+$/.test(secret)) throw new Error("That is not a token.");
  const own = await request("GET", "token");
  rights = own.rights;
  form.reset();
  show("who", own.name);
  for (const link of document.querySelectorAll("nav [data-right]")) link.hidden = !rights.includes(link.dataset.right);
  document.querySelector("nav").hidden = false;
  turnPage();
});

function clearSearch() {
  newTurn("compare");
  for (const id of ["verdict", "probes", "candidates", "comparison"]) show(id);
  return newTurn("search");
}

onSubmit("search", async ({ spectrum, fpir }, files) => {
  const signal = clearSearch();
  const [answer, { results }] = await Promise.all([
    request("POST", "identify", { spectrum, fpir, together: true }, files, signal),
    request("POST", "inspect", { spectrum, pictures: true }, files, signal),
  ]);
  show("verdict", verdict(answer));
  show("probes", results.map(inspection));
  if (!answer.candidates.length) return;
  const usable = files.filter((file) => results.some((one) => one.path === file.name && one.usable));
  const standing = (place) => (place === 0 && answer.decision === "match" ? "Match" : "Not a match");
  const rows = answer.candidates.map((one, place) => [
    place + 1,
    name(one.subject),
    one.eye,
    one.score.toFixed(2),
    place && one.score > answer.threshold ? "Also above the threshold" : standing(place),
    rights.includes("view") && button("Compare", `with candidate ${place + 1}`, () => compare(one, usable, spectrum)),
  ]);
  show(
    "candidates",
    heading("Candidates"),
    table(["Rank", "Subject", "Eye", "Score", "Standing", ""], rows),
    paragraph(`A match needs a score above ${answer.threshold.toFixed(2)}. Every search has candidates, even a stranger's.`),
    button("Export CSV", "of the candidates", () => exportCsv(answer)),
  );
});

function verdict(answer) {
  if (answer.decision === "unusable") return note("bad", "No search was made", paragraph(`${answer.reason}.`));
  const basis = answer.basis === "measured" ? "was measured on this gallery" : "is an estimate, not measured on this gallery";
  const assumed = answer.spectrum_assumed && ` The photo was taken for ${SPECTRA[answer.spectrum]}.`;
  if (answer.decision === "no_match") {
    const caution = "No enrolled eye is alike enough. This doesn't prove that the person isn't enrolled: a poor photo can miss.";
    return note("", "No match", paragraph(caution, assumed));
  }
  const [best] = answer.candidates;
  const risk = `At most about 1 in ${number(1 / answer.fpir)} searches for someone who is not enrolled ends in a match. `;
  const rival = answer.candidates.find((one) => one.score > answer.threshold && one.subject !== best.subject);
  return note(
    rival ? "bad" : "good",
    ["Match: ", name(best.subject), `, ${best.eye} eye`],
    paragraph(`${risk}That rate ${basis}. It is not the chance that this match is wrong.`, assumed),
    rival && paragraph(name(rival.subject), " is above the threshold too, so one person may be enrolled twice."),
  );
}

function inspection(one) {
  if (!one.usable) return make("div", {}, heading(name(one.path)), paragraph(`Unusable: ${one.reason}.`));
  const measures = Object.entries(QUALITY).filter(([key]) => key in one.quality);
  return make(
    "div",
    {},
    heading(name(one.path)),
    figure(one.picture, "Boundaries in green, and below the unwrapped iris, blue where it is hidden"),
    table(["Quality", ""], measures.map(([key, title]) => [title, number(one.quality[key])])),
  );
}

async function compare(candidate, files, spectrum) {
  const signal = newTurn("compare");
  show("comparison");
  const query = { enrolled: candidate.image, spectrum };
  const all = await Promise.all(files.map((file) => request("POST", "explain", query, [file], signal)));
  const parts = all.flatMap((one, place) => [
    figure(one.probe, `${files[place].name}, turned and stretched to fit`),
    figure(one.enrolled, "The enrolled iris"),
    figure(one.agreement, "Yellow where they agree, grey where they don't, blue where either is hidden"),
    paragraph(`Both show ${percent(one.shared)} of the ring, and ${percent(one.agreeing)} of that agrees.`),
  ]);
  const caution = make("p", { className: "aside" }, "Strangers agree in small patches too. Only the score decides.");
  show("comparison", heading("Beside ", name(candidate.subject), `, ${candidate.eye} eye`), parts, caution);
  byId("comparison").firstChild.focus();
}

function exportCsv({ probe, decision, threshold, fpir, basis, candidates }) {
  // A spreadsheet would run text that begins like a formula.
  const text = (value) => `"${value.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
  const rows = candidates.map(({ subject, eye, score }, place) => {
    const matched = decision === "match" && place === 0;
    const cells = [probe, place + 1, subject, eye, score, matched ? "match" : "no_match", threshold, fpir, basis];
    return cells.map((cell) => (typeof cell === "string" ? text(cell) : cell)).join();
  });
  const lines = ["\ufeffprobe,rank,subject,eye,score,decision,threshold,fpir,basis", ...rows, ""];
  const href = URL.createObjectURL(new Blob([lines.join("\r\n")], { type: "text/csv" }));
  make("a", { href, download: "candidates.csv" }).click();
  URL.revokeObjectURL(href);
}

onSubmit("enrol", async (fields, files, form) => {
  show("enrolled");
  const { results } = await request("POST", "enroll", fields, files);
  const outcome = (one) => ({ enrolled: "Enrolled", already_enrolled: "Was already enrolled" })[one.status];
  const rows = results.map((one) => [name(one.path), name(one.subject), one.eye, outcome(one) ?? `Refused: ${one.reason}`]);
  show("enrolled", table(["Photo", "Subject", "Eye", "Outcome"], rows));
  if (results.every(outcome)) form.reset();
});

async function findPeople(like, after) {
  const { results } = await request("GET", "people", { like, after, limit: PAGE + 1 }, [], newTurn("people"));
  const people = results.slice(0, PAGE);
  const rows = people.map((one) => [name(one.subject), one.images.length, button("Open", one.subject, () => open(one.subject))]);
  const next = results.length > PAGE && button("Next", "page", () => findPeople(like, people.at(-1).subject));
  show("found", rows.length && table(["Subject", "Images", ""], rows), next);
  show("told", rows.length ? `${rows.length} ${rows.length > 1 ? "people" : "person"} shown.` : "Nobody was found.");
  if (after) byId("told").focus();
}

onSubmit("people", ({ like }) => findPeople(like, ""));

async function open(subject) {
  const signal = newTurn("person");
  show("person");
  const { images } = await request("GET", "person", { subject }, [], signal);
  const crops = images.filter((one) => one.origin !== "template").slice(0, PAGE).map(async (one) => {
    const address = URL.createObjectURL(await request("GET", `images/${one.id}`, {}, [], signal));
    const picture = figure(address, `${one.eye} eye, ${SPECTRA[one.spectrum]}`);
    picture.firstChild.onload = () => URL.revokeObjectURL(address);
    return picture;
  });
  show(
    "person",
    heading(name(subject)),
    paragraph(`Enrolled images: ${images.length}.`),
    make("div", { className: "crops" }, await Promise.all(crops)),
    rights.includes("admin") && button("Delete", subject, () => remove(subject), "grave"),
  );
  byId("person").firstChild.focus();
}

async function remove(subject) {
  const dialog = byId("confirm");
  show("question", "Delete ", name(subject), ", with every image and template? This can't be undone.");
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (dialog.returnValue !== "delete") return;
  await request("DELETE", "person", { subject });
  show("person");
  clearSearch();
  await findPeople(byId("people").elements.like.value, "");
  show("told", "Deleted ", name(subject), ".");
  byId("told").focus();
}

onSubmit("state", async () => {
  show("states");
  const [about, state] = await Promise.all([request("GET", "gallery"), request("GET", "ready")]);
  const counts = [about.subjects, about.eyes, about.templates].map(number);
  show(
    "states",
    state.error
      ? note("bad", "Searches can't be answered", paragraph(`${state.error.message}.`))
      : note("good", "Ready", paragraph(`Encoders running: ${state.encoders}. Requests in hand: ${state.working}.`)),
    table(["People", "Eyes", "Templates", "Model"], [[...counts, about.model]]),
    table(
      ["Shard", "Templates", "Replicas running"],
      state.shards.map((one) => [one.name, number(one.templates), `${one.replicas} of ${one.wanted}`]),
    ),
  );
});

// Photos can be dropped anywhere on a page that takes them. Elsewhere, the browser would leave the console to show them.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  const input = document.querySelector("section:not([hidden]) input[type=file]");
  if (!input || !event.dataTransfer.files.length) return;
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change"));
});
byId("search").elements.image.onchange = (event) => {
  clearSearch();
  if (event.target.files.length) byId("search").requestSubmit();
};
byId("sign-out").onclick = () => location.reload();
addEventListener("hashchange", turnPage);
turnPage();
