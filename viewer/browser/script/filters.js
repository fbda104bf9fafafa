// ==== Filters: the words by which runs and tags are found ====

import { columnsOf, logs } from "./logs.js";
import { setting } from "./view.js";

/** @type {Record<string, (a: number, b: number) => boolean>} */
const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": isSameNumber,
};

const NUMBER = /\d*\.?\d+(e[-+]?\d+)?/g;
const FLOAT32_ERROR = 1e-7;

/**
 * The words of a filter, in lower case. A comma or "and" may stand between them.
 * @param {string} name
 */
export function filterWords(name) {
  const tight = setting(name)
    .replace(/\s+/g, " ")
    .replace(/ ?(!=|[<>=]=?|\|) ?/g, "$1");
  const words = tight
    .replaceAll("==", "=")
    .toLowerCase()
    .split(/,?\s+(?:and\s+)?/);
  return words.filter(Boolean);
}

/**
 * A word's alternatives. One without a test has that before it: "seed=1|2".
 * @param {string} word
 */
function choicesOf(word) {
  let test = "";
  return word
    .replace(/^-/, "")
    .split("|")
    .filter(Boolean)
    .map((choice) => {
      const own = choice.match(/^.+?(!=|[<>]=?|=)/)?.[0];
      test = own ?? test;
      return own ? choice : test + choice;
    });
}

/**
 * Whether all words hold: "a|b" if either does, and "-a" if "a" does not.
 * @param {string[]} words
 * @param {(word: string) => boolean} holds
 */
export function passes(words, holds) {
  return words.every((word) => {
    // "seed!=1|2" is "-seed=1|2"
    const opposite = word.replace(/^([^|]+)!=([^=<>]+)$/, "$1=$2");
    const isNegated = word.startsWith("-") !== (opposite !== word);
    const choices = choicesOf(opposite);
    return !choices.length || choices.some(holds) !== isNegated;
  });
}

/**
 * Whether a word is part of a text. With * or ? it must match all of it, as in a shell.
 * @param {string} text
 * @param {string} word
 */
function hasWord(text, word) {
  const lower = text.toLowerCase();
  if (!/[*?]/.test(word)) return lower.includes(word);
  return matchesWhole([...lower], [...word]);
}

/**
 * Match a shell pattern. Only the last star is ever tried again, which is enough; a
 * regular expression would try all of them, and freeze the tab.
 * @param {string[]} text
 * @param {string[]} pattern
 */
function matchesWhole(text, pattern) {
  let [at, next] = [0, 0]; // in the text, and in the pattern
  let retry = null;
  while (at < text.length) {
    if (pattern[next] === "*") {
      retry = { at, next: ++next };
    } else if (pattern[next] === "?" || pattern[next] === text[at]) {
      at++;
      next++;
    } else if (retry) {
      at = ++retry.at;
      next = retry.next;
    } else {
      return false;
    }
  }
  return pattern.slice(next).every((letter) => letter === "*");
}

/**
 * A test for tags, by the tag filter. A sub-run's tag may pass by its column's name.
 * @returns {(tag: string) => boolean}
 */
export function tagFilter() {
  const words = filterWords("tags");
  const isFound = (/** @type {string} */ name) =>
    passes(words, (word) => hasWord(name, word));
  return (tag) => isFound(tag) || columnsOf(tag).some(isFound);
}

/**
 * Whether two numbers are the same, though one may have been kept as a float32.
 * @param {number} a
 * @param {number} b
 */
function isSameNumber(a, b) {
  if (Number.isInteger(a)) return a === b;
  return a === b || Math.abs(a - b) < FLOAT32_ERROR * Math.abs(a);
}

/**
 * Whether a text holds a number, in any spelling: "lr_2e-05" has 0.00002.
 * @param {string} text
 * @param {number} wanted
 */
function hasNumber(text, wanted) {
  const found = text.toLowerCase().match(NUMBER) ?? [];
  return found.some((each) => isSameNumber(Number(each), wanted));
}

/**
 * Take a word such as "lr<0.01" apart. All is undefined if it is no test.
 * @param {string} word
 */
function parsedTest(word) {
  const [, key, sign, wanted] = word.match(/^(.+?)(!=|[<>]=?|=)(.*)$/) ?? [];
  const hparam = logs.hparams.find((each) => each.name.toLowerCase() === key);
  return { key, sign, wanted, hparam };
}

/** Why the filter may have left no run. */
export function filterAdvice() {
  const tests = filterWords("runs").flatMap(choicesOf).map(parsedTest);
  const unknown = tests.find(({ key, hparam }) => key && !hparam);
  if (unknown) return `No hparam is called ${unknown.key}.`;
  return "Try part of a name, a*b, a badge such as NaN, or a test such as seed=0.";
}

/**
 * Whether a word is in some of the texts, by its letters or as a number.
 * @param {string[]} texts
 * @param {string} word
 */
function matchesAny(texts, word) {
  const isNumber = word.match(NUMBER)?.[0] === word;
  if (isNumber && texts.some((text) => hasNumber(text, Number(word)))) return true;
  if (isNumber && word.includes("e-")) return false; // 2e-5 is no part of 1.2e-5
  return texts.some((text) => hasWord(text, word));
}

/**
 * Whether a word of the filter, such as "lr<0.01" or "adam", holds for a run.
 * @param {number} run
 * @param {string} word
 * @returns {boolean}
 */
export function runMatches(run, word) {
  const { name, trial } = logs.runs[run];
  const { key, sign, wanted, hparam } = parsedTest(word);
  if (!hparam) {
    const alarms = logs.alarms.filter(
      ({ badge, details }) => badge && details[trial] !== null,
    );
    if (alarms.some(({ badge }) => badge.toLowerCase().split(" ").includes(word)))
      return true;
    const values = logs.hparams
      .filter((h) => h.differs)
      .map((h) => h.exact[trial] ?? "");
    return matchesAny([name, logs.trials[trial].name, ...values], word);
  }

  if (!wanted) return true; // it is still being typed
  if (sign === "!=") return !runMatches(run, `${key}=${wanted}`);
  const value = hparam.exact[trial]?.toLowerCase() ?? "";
  if (sign === "=" && value === wanted) return true;
  return value !== "" && COMPARISONS[sign](Number(value), Number(wanted));
}
