import type { Query, TermCounts } from './search-terms.ts';

/** BM25's `k1` and `b`. */
const SATURATION = 1.2;
const LENGTH_NORMALIZATION = 0.75;
/** A hit must contain this fraction of the terms of some query word, so that a shared suffix alone is no match. */
const MIN_WORD_COVERAGE = 0.4;
/** Hits that score below this fraction of the best score are dropped. */
const MIN_SCORE_RATIO = 0.3;

/** The number of best index matches that are scored again from their text. */
export const CANDIDATE_COUNT = 24;

/** Describes only the items that the caller may read, so that no other item affects the ranking. */
export class CorpusStatistics {
  itemCount = 0;
  /** The sum of the items' numbers of distinct terms. */
  postingCount = 0;
  readonly #itemCountsByTerm = new Map<number, number>();

  addMatches(term: number, itemCount: number): void {
    this.#itemCountsByTerm.set(term, (this.#itemCountsByTerm.get(term) ?? 0) + itemCount);
  }

  /** Adds an item that has `termCount` distinct terms, of which `matchedTerms` are in the query. */
  addItem(matchedTerms: readonly number[], termCount: number): void {
    this.itemCount++;
    this.postingCount += termCount;
    for (const term of matchedTerms) this.addMatches(term, 1);
  }

  get averageLength(): number {
    return this.postingCount / this.itemCount;
  }

  /** The weight of each query term, multiplied by its inverse document frequency. */
  weighTerms(query: Query): Map<number, number> {
    return new Map(
      query.weights.entries().map(([term, weight]) => {
        const matchCount = this.#itemCountsByTerm.get(term) ?? 0;
        return [term, weight * Math.log((this.itemCount + 1) / (matchCount + 0.5))];
      }),
    );
  }
}

/** BM25's term frequency factor. `relativeLength` is 1 for an item of average length. */
export const saturateFrequency = (frequency: number, relativeLength = 1): number =>
  frequency / (frequency + SATURATION * (1 - LENGTH_NORMALIZATION + LENGTH_NORMALIZATION * relativeLength));

/** The relevant `candidates` by descending BM25 score. Ties keep their order. */
export function rankCandidates<Candidate extends { terms: TermCounts }>(
  query: Query,
  statistics: CorpusStatistics,
  candidates: readonly Candidate[],
): Candidate[] {
  const weights = statistics.weighTerms(query);
  const hits = candidates
    .filter(({ terms }) =>
      query.words.some((word) => word.filter((term) => terms.has(term)).length >= MIN_WORD_COVERAGE * word.length),
    )
    .map((candidate) => {
      const { terms } = candidate;
      let score = 0;
      for (const [term, weight] of weights)
        score += weight * saturateFrequency(terms.get(term) ?? 0, terms.size / statistics.averageLength);
      return { candidate, score };
    })
    .sort((first, second) => second.score - first.score);
  return hits.filter(({ score }) => score >= (hits[0]?.score ?? 0) * MIN_SCORE_RATIO).map(({ candidate }) => candidate);
}
