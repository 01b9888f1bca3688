// Globs and regular expressions, in the forms that both tracectl and the browser read alike.

// How tracectl shows a byte that can't be printed. A pattern takes anything in its place.
const UNPRINTABLE = /(?:\\x[0-9a-f]{2})+/;

/** @param {string} text */
function escapeExpression(text) {
  return text.replace(/[\\^$.*+?()[{|]/g, "\\$&");
}

/**
 * For --focus and --ignore: that function alone.
 * @param {string} name
 */
export function expressionFor(name) {
  return `^${name.split(UNPRINTABLE).map(escapeExpression).join(".+")}$`;
}

/**
 * For --where: the samples with that value of a label, or with `wanted` false all others.
 * @param {string} key
 * @param {string | null} value null is the unknown one
 * @param {boolean} wanted
 */
export function conditionFor(key, value, wanted) {
  if (value === null)
    return `${key}${wanted ? "!=" : "="}*`;
  const glob = value.split(UNPRINTABLE).map(text => text.replace(/[\\*?[]/g, "\\$&")).join("*");
  return `${key}${wanted ? "=" : "!="}${glob}`;
}

/**
 * @param {string} glob
 * @returns {(text: string) => boolean}
 */
export function globTest(glob) {
  const source = glob.replace(/\\([^])|\[!?[^\]\\]+\]|[^]/g, (token, escaped) => {
    if (token === "*" || token === "?")
      return token === "*" ? ".*" : ".";
    return token.length > 2 ? token.replace("[!", "[^") : escapeExpression(escaped ?? token);
  });
  const expression = new RegExp(`^${source}$`, "s");
  return text => text === glob || expression.test(text);
}

/**
 * What is typed into the search box: plain text, or a regular expression, in either case.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
export function searchTest(text) {
  let expression;
  try {
    expression = new RegExp(`${escapeExpression(text)}|${text}`, "i");
  } catch {
    expression = new RegExp(escapeExpression(text), "i");
  }
  return expression.test.bind(expression);
}

/** @param {string} word */
export function shellWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}
