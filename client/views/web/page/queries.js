// Runs queries one at a time, keeps their answers, and drops those that nobody waits for any more.

/** @typedef {import("./server.js").Query} Query */
/** @typedef {{query: Query, load: () => Promise<unknown>, answer: Promise<unknown>}} Entry */

const ANSWERS_KEPT = 16;

/** Ends the drawing of a state that the user has already left. */
export class Superseded extends Error {}

export class Queries {
  constructor() {
    /** @type {Map<string, Entry>} the least recently used first */
    this.entries = new Map();
    /** @type {Set<string>} what the present state has asked for */
    this.wanted = new Set();
    /** @type {Promise<unknown>} */
    this.last = Promise.resolve();
  }

  /**
   * Starts on a new state. The function that it gives asks for that state alone.
   * @returns {<Answer>(query: Query, load: (query: Query) => Promise<Answer>) => Promise<Answer>}
   */
  begin() {
    const wanted = this.wanted = new Set();
    return async (query, load) => {
      const key = JSON.stringify(query);
      wanted.add(key);
      const answer = this.find(key, query, () => load(query));
      await answer.catch(() => {});
      if (wanted !== this.wanted)
        throw new Superseded();
      return /** @type {ReturnType<typeof load>} */ (answer);
    };
  }

  /**
   * @param {string} key
   * @param {Query} query
   * @param {() => Promise<unknown>} load
   */
  find(key, query, load) {
    const entry = this.entries.get(key) ?? {query, load, answer: this.queue(key, load)};
    this.entries.delete(key);
    this.entries.set(key, entry);
    for (const old of [...this.entries.keys()].slice(0, -ANSWERS_KEPT))
      this.entries.delete(old);
    return entry.answer;
  }

  /**
   * @param {string} key
   * @param {() => Promise<unknown>} load
   */
  queue(key, load) {
    const answer = this.last.then(() => {
      if (this.wanted.has(key))
        return load();
      this.entries.delete(key);
      throw new Superseded();
    });
    this.last = answer.catch(() => this.entries.delete(key));
    return answer;
  }

  /**
   * For a recording that grows: forgets the answers that may have changed. Those about all of
   * it stay in use until they have been read again, so that the page answers meanwhile.
   * @param {number} settled nothing before this time changes any more
   */
  async renew(settled) {
    for (const [key, entry] of [...this.entries]) {
      const {range} = entry.query;
      if (range && range.to < settled)
        continue;
      if (range || !this.wanted.has(key)) {
        this.entries.delete(key);
        continue;
      }
      const answer = this.queue(key, entry.load);
      await answer.catch(() => {});
      entry.answer = answer;
    }
  }
}
