"use strict";
// Users' text only ever enters the page as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("content").textContent);
const KNOWN = data.threshold ?? 0.7, LACKING = 0.3, MOST_PRINTED_UNITS = 40;
const SIGNS = { yes: "✓", maybe: "?", no: "·", learn: "★" };
const pageSize = Math.max(20, Math.min(100, Math.floor(6000 / data.names.length)));
const everyone = data.ids.map((_, row) => row);
const units = data.names.map((_, unit) => unit);

const chance = (row, unit) => (data.known[row].charCodeAt(unit) - 97) / data.steps;
// A practice log has, for each learner, the right answers and the attempts by skill.
const wasAsked = (row, unit) => (data.practice ? unit in data.practice[row] : data.answers?.[row][unit] !== "2");
const counted = (row) => (data.practice ? units.filter((unit) => wasAsked(row, unit)) : units);
const NOT_ASKED = data.practice ? "Not practised" : "Not asked";
const standing = (p) => (p >= KNOWN ? "yes" : p > LACKING ? "maybe" : "no");
const percent = (p) => (p === 1 ? "over 97%" : p === 0 ? "under 3%" : `${Math.round(100 * p)}%`);
const nextNames = everyone.map((row) => data.next[row].map((unit) => data.names[unit]).join("; "));
const nKnown = everyone.map((row) => counted(row).filter((unit) => chance(row, unit) >= KNOWN).length);
const labels = (row) => data.labels.map(([, cells]) => cells[row]);
const haystack = everyone.map((row) => [data.ids[row], ...labels(row), nextNames[row]].join("\n").toLowerCase());

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function nameCell(row) {
  const name = data.ids[row] || "(no ID)";
  const mark = data.few[row] ? "few answers" : data.guessed?.[row] ? "guessed" : data.unusual?.[row] ? "unusual answers" : "";
  const button = element("button", { title: name, onclick: () => showLearner(row) }, name);
  return element("td", {}, button, mark && element("span", { className: "mark" }, mark));
}

function unitCell(row, unit) {
  const p = chance(row, unit), kind = data.next[row].includes(unit) ? "learn" : standing(p);
  const basis = !data.answers && !data.practice ? "" : wasAsked(row, unit) ? "asked" : "estimated";
  return element("td", { className: `unit ${kind} ${basis}`, title: `${data.names[unit]}: ${percent(p)}` }, SIGNS[kind]);
}

function plain(title, value, text = value, className = "") {
  return { title, value, className, cell: (row) => element("td", { className, title: text(row) }, String(text(row))) };
}

const columns = [
  { title: data.idName, value: (row) => data.ids[row], className: "", cell: nameCell },
  ...data.labels.map(([name, cells]) => plain(name, (row) => cells[row], undefined, "words")),
  plain("Learn next", (row) => nextNames[row], (row) => nextNames[row] || "–", "words"),
  plain("Knows", (row) => (data.few[row] ? -1 : nKnown[row]),
    (row) => (data.few[row] ? "unclear" : `${nKnown[row]}\u00a0of\u00a0${counted(row).length}`)),
  plain("Answers", (row) => data.nAnswers[row]),
  plain("Sure", (row) => (data.few[row] ? -1 : data.sure[row]), (row) => (data.few[row] ? "–" : `${data.sure[row]}%`)),
  ...units.map((unit) => ({
    title: data.names[unit], value: (row) => chance(row, unit), className: "unit", cell: (row) => unitCell(row, unit),
  })),
];
const view = { sorted: everyone, rows: everyone, page: 0, column: null, direction: 1 };

function draw(rows, shown) {
  const heading = (column) => element(
    "th",
    { className: column.className, ariaSort: view.column !== column ? null : view.direction > 0 ? "ascending" : "descending" },
    element("button", { title: column.title, onclick: () => sortBy(column) }, column.title),
  );
  const line = (row) => element("tr", { className: data.few[row] ? "few" : "" }, ...shown.map((column) => column.cell(row)));
  byId("head").replaceChildren(element("tr", {}, ...shown.map(heading)));
  byId("rows").replaceChildren(...rows.map(line));
}

function showPage(page) {
  const start = page * pageSize, rows = view.rows.slice(start, start + pageSize);
  view.page = page;
  draw(rows, columns);
  byId("count").textContent = rows.length
    ? `${start + 1} to ${start + rows.length} of ${view.rows.length.toLocaleString("en")}` : "Nobody matches.";
  byId("previous").disabled = !page;
  byId("following").disabled = start + pageSize >= view.rows.length;
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  view.rows = view.sorted.filter((row) => haystack[row].includes(wanted));
  showPage(0);
}

function sortBy(column) {
  const values = everyone.map(column.value), isText = typeof values[0] === "string";
  const compare = isText ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  view.direction = view.column === column ? -view.direction : 1;
  view.column = column;
  view.sorted = [...everyone].sort((a, b) => view.direction * compare(values[a], values[b]));
  search();
  byId("head").querySelector("[aria-sort] button").focus({ preventScroll: true });
}

function showLearner(row) {
  const answer = (unit) => (data.answers
    ? ["answered wrong", "answered right", ""][data.answers[row][unit]]
    : data.practice?.[row][unit]?.join(" right of "));
  const described = (unit) => {
    const notes = [percent(chance(row, unit)), answer(unit), data.doubtful[unit] && "doubtful item"];
    return `${data.names[unit]} (${notes.filter(Boolean).join(", ")})`;
  };
  const section = (title, kind, asked) => {
    const own = units.filter((unit) => standing(chance(row, unit)) === kind && wasAsked(row, unit) === asked);
    return own.length ? [element("h3", {}, `${title}: ${own.length}`), element("p", {}, own.map(described).join(" · "))] : [];
  };
  const warning = (text) => element("p", { className: "warning" }, text);
  const count = `${data.nAnswers[row]} answer${data.nAnswers[row] === 1 ? "" : "s"}`;
  byId("name").textContent = [data.ids[row], ...labels(row)].filter(Boolean).join(", ");
  byId("details").replaceChildren(
    data.few[row]
      ? warning(`${data.nAnswers[row] ? `Only ${count}` : "No answers"}. What follows mostly repeats what is usual in the group.`)
      : element("p", {}, `From ${count}. About ${data.sure[row]}% of these judgements should be right.`),
    data.guessed?.[row] ? warning("The answers look like guesses at random, so these scores say little.") :
    data.unusual?.[row] ? warning("The answers are unusually inconsistent. The learner may have guessed or rushed.") : "",
    element("h3", {}, "Learn next"),
    data.next[row].length
      ? element("ol", {}, ...data.next[row].map((unit) => element("li", {}, described(unit))))
      : element("p", {}, `The answers show no ${data.noun} to be lacking.`),
    ...section("Knows", "yes", true), ...section("Unsure", "maybe", true), ...section("Not yet", "no", true),
    ...section(`${NOT_ASKED}, but probably knows`, "yes", false), ...section(`${NOT_ASKED}, and unsure`, "maybe", false),
    ...section(`${NOT_ASKED}, and probably not yet`, "no", false),
    element("p", { className: "aside" }, `A percentage is the chance that the learner masters the ${data.noun}.`),
  );
  byId("learner").showModal();
}

byId("search").oninput = search;
byId("previous").onclick = () => showPage(view.page - 1);
byId("following").onclick = () => showPage(view.page + 1);
// Paper gets all the matching rows, and the columns that fit on it.
window.onbeforeprint = () => {
  if (!byId("learner").open) draw(view.rows, units.length > MOST_PRINTED_UNITS ? columns.slice(0, -units.length) : columns);
};
window.onafterprint = () => showPage(view.page);
search();
