// The search box's text, as patterns that must all be found.

/** What a word is made of, in the scripts that put spaces between words. */
const LETTER = "[\\d_\\p{Script=Latin}\\p{Script=Greek}\\p{Script=Cyrillic}]";
const IS_LETTER = new RegExp(LETTER, "u");

/**
 * Finds a word whole, in either case: `q7` is not in `q70`, nor `42` in `1042` or `42.5`. A `*` leaves an end open.
 * @param {string} word
 */
function wordPattern(word) {
  const core = word.replace(/^\*|\*$/g, "") || word;
  const isClosed = (/** @type {number} */ end) => IS_LETTER.test(word.at(end) ?? "");
  const before = isClosed(0) ? `(?<!${LETTER}${/^\d/.test(word) ? "|\\d\\." : ""})` : "";
  const after = isClosed(-1) ? `(?!${LETTER}${/\d$/.test(word) ? "|\\.\\d*[1-9]" : ""})` : "";
  const literal = core.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // Most values lack the word altogether, and that is much quicker to find out.
  const [anywhere, whole] = [new RegExp(literal, "iu"), new RegExp(before + literal + after, "iu")];
  return {
    isNumber: /^[-\d*]/.test(word),
    test: (/** @type {string} */ text) => anywhere.test(text) && whole.test(text),
  };
}

/** @typedef {ReturnType<typeof wordPattern>} Word */

/**
 * Words in double quotes are one phrase.
 * @param {string} search
 */
export function searchWords(search) {
  return [...search.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => wordPattern(phrase ?? word));
}
