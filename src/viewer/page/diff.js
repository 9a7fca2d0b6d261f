// Finds the words in which two texts differ, to mark them. Whether a cell changed is the change engine's decision.

/** @typedef {{text: string, marked: boolean}} Piece */

/** Past this many pairs of words, the whole stretch between the first and the last difference is marked. */
const MAX_WORD_PAIRS = 250000;

/** @param {string} text */
function words(text) {
  return text.match(/[\p{L}\p{N}\p{M}]{1,24}|[^\p{L}\p{N}\p{M}]/gu) ?? [];
}

/**
 * Unmarks the longest common subsequence of two lists of words.
 * @param {Piece[]} left
 * @param {Piece[]} right
 */
function unmarkCommon(left, right) {
  const width = right.length + 1;
  const longest = new Uint16Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) {
      const at = i * width + j;
      const same = left[i].text === right[j].text;
      longest[at] = same ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    if (left[i].text === right[j].text) {
      left[i++].marked = false;
      right[j++].marked = false;
    } else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
}

/**
 * Joins neighbours that are marked alike. A lone space between two marked words joins them too.
 * @param {Piece[]} pieces
 */
function joinPieces(pieces) {
  /** @type {Piece[]} */
  const joined = [];
  pieces.forEach(({ text, marked }, i) => {
    const isMarked = marked || Boolean(text === " " && pieces[i - 1]?.marked && pieces[i + 1]?.marked);
    const last = joined.at(-1);
    if (last?.marked === isMarked) last.text += text;
    else if (text) joined.push({ text, marked: isMarked });
  });
  return joined;
}

/**
 * @param {string} before
 * @param {string} after
 * @returns {Piece[][]} The pieces of each text.
 */
export function diffWords(before, after) {
  const sides = [words(before), words(after)];
  const [left, right] = sides;
  const shorter = Math.min(left.length, right.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && left[head] === right[head]) head++;
  while (head + tail < shorter && left.at(-1 - tail) === right.at(-1 - tail)) tail++;
  const middles = sides.map((side) => side.slice(head, side.length - tail).map((text) => ({ text, marked: true })));
  if (middles[0].length * middles[1].length <= MAX_WORD_PAIRS) unmarkCommon(middles[0], middles[1]);
  const start = { text: left.slice(0, head).join(""), marked: false };
  const end = { text: left.slice(left.length - tail).join(""), marked: false };
  return middles.map((middle) => joinPieces([start, ...middle, end]));
}
