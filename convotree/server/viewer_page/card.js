// One message in the conversation.

import { request } from "./api.js";
import { element, fill } from "./dom.js";
import { capitalized, count, when } from "./wording.js";

/** @import { Message } from "./tree.js" */

const SHOWN_CHARACTERS = 3000;
const MOST_PIECES = 1000;
const FENCED_CODE = /^```.*\n([^]*?)(?:^```[ \t]*$|(?![^]))/m;
const DETAILS = `query($id: ID!) {
  message(id: $id) {
    id externalId timestamp toolCallId usage { model inputTokens outputTokens } metadata parts raw
  }
}`;

export class Card {
  element = element("article", { tabIndex: -1 });
  /** @type {unknown[]} */
  #drawnFrom = [];
  /** @type {Set<string>} What the reader has unfolded, which outlasts a change of the message. */
  #unfolded = new Set();

  /** @param {(id: string) => void} onSwitch */
  constructor(onSwitch) {
    this.onSwitch = onSwitch;
  }

  /**
   * @param {Message} message
   * @param {string[]} siblings
   */
  show(message, siblings) {
    const place = siblings.indexOf(message.id);
    const source = [message, place, siblings.length, siblings[place - 1], siblings[place + 1]];
    if (source.every((part, index) => part === this.#drawnFrom[index])) return;
    this.#drawnFrom = source;

    const { id, role, name, content, status, timestamp, toolCalls = [] } = message;
    const details = element("pre", { hidden: true });
    const speaker = role === "TOOL" ? "Tool" : name || capitalized(role);
    this.element.className = `${role} ${status ?? "loading"}`.toLowerCase();
    this.element.ariaLabel = speaker;
    this.element.dataset.id = id;
    fill(
      this.element,
      element(
        "header",
        {},
        element("b", { dir: "auto" }, speaker),
        timestamp && element("time", { dateTime: timestamp }, when(timestamp, true)),
        status &&
          status !== "COMPLETE" &&
          element("span", { className: "chip" }, status.toLowerCase()),
        element(
          "button",
          { className: "quiet", onclick: () => toggleDetails(id, details) },
          "Details",
        ),
        siblings.length > 1 && this.#forkSwitch(siblings, place),
      ),
      role === "TOOL"
        ? content !== undefined &&
            this.#fold("result", name ? `${name} returned` : "Result", content)
        : (content || !toolCalls.length) && this.#text("content", content ?? "", "div", withCode),
      ...toolCalls.map((call, index) => this.#fold(`call ${index}`, call.name, call.arguments)),
      details,
    );
  }

  /**
   * @param {string[]} siblings
   * @param {number} place
   */
  #forkSwitch(siblings, place) {
    /** @type {(id: string | undefined, sign: string, ariaLabel: string) => Element} */
    const step = (id, sign, ariaLabel) =>
      element("button", { ariaLabel, disabled: !id, onclick: () => id && this.onSwitch(id) }, sign);
    return element(
      "span",
      { className: "fork" },
      step(siblings[place - 1], "‹", "Previous branch"),
      element("span", {}, `${place + 1} / ${siblings.length}`),
      step(siblings[place + 1], "›", "Next branch"),
    );
  }

  /**
   * @param {string} part
   * @param {string} label
   * @param {string} text
   */
  #fold(part, label, text) {
    const glimpse = element("span", {}, text.slice(0, 200));
    const summary = element("summary", {}, element("code", {}, label), glimpse);
    const open = this.#unfolded.has(part);
    const fold = element("details", { open }, summary, this.#text(`all of ${part}`, text, "pre"));
    fold.ontoggle = () => this.#unfolded[fold.open ? "add" : "delete"](part);
    return fold;
  }

  /**
   * @param {string} part
   * @param {string} text
   * @param {"div" | "pre"} tag
   * @param {(text: string) => (Node | string)[]} format
   */
  #text(part, text, tag, format = (plain) => [plain]) {
    const box = element(tag, { className: "text", dir: "auto" });
    const hidden = text.length - SHOWN_CHARACTERS;
    const isFollowed = this.element.classList.contains("streaming");
    if (isFollowed) this.#unfolded.add(part);
    if (hidden < 500 || this.#unfolded.has(part)) return fill(box, ...format(text));
    const onclick = () => {
      this.#unfolded.add(part);
      fill(box, ...format(text));
      this.element.focus({ preventScroll: true });
    };
    const more = element("button", { onclick }, `Show ${count(hidden, "more character")}`);
    return fill(box, ...format(`${text.slice(0, SHOWN_CHARACTERS)}…`), more);
  }
}

/** @param {string} text */
function withCode(text) {
  const pieces = text.split(FENCED_CODE);
  if (pieces.length === 1 || pieces.length > MOST_PIECES) return [text];
  return pieces.map((piece, index) =>
    index % 2 ? element("pre", { dir: "ltr" }, piece) : piece.replace(/^\n+/, "").trimEnd(),
  );
}

/**
 * @param {string} id
 * @param {HTMLElement} box
 */
async function toggleDetails(id, box) {
  if (box.hidden) {
    const { message } = await request(DETAILS, { id });
    const given = Object.entries(message ?? {}).filter(([, value]) => value !== null);
    /** @type {(name: string, value: unknown) => unknown} */
    const shorten = (_, value) =>
      typeof value === "string" && value.length > 500 ? `${value.slice(0, 500)}…` : value;
    box.textContent = JSON.stringify(Object.fromEntries(given), shorten, 2);
  }
  box.hidden = !box.hidden;
}
