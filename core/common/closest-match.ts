import { distance } from 'fastest-levenshtein';

const MAX_EDIT_DISTANCE = 3;
const MIN_SUBSTRING_LENGTH = 4;

const sortCharacters = (name: string): string => [...name].sort().join('');

function isCloseMatch(input: string, name: string): boolean {
  const edits = distance(input, name);
  if (edits <= Math.min(MAX_EDIT_DISTANCE, Math.max(input.length, name.length) / 3)) return true;
  // A transposition counts as two edits, which exceeds the limit for a short name.
  if (edits === 2 && sortCharacters(input) === sortCharacters(name)) return true;
  return input.length >= MIN_SUBSTRING_LENGTH && name.includes(input);
}

/** The candidate that `input` misspells or is a substring of. Undefined if no candidate is close. */
export function findClosestMatch(input: string, candidates: readonly string[]): string | undefined {
  const lowerCaseInput = input.toLowerCase();
  const edits = (name: string): number => distance(lowerCaseInput, name.toLowerCase());
  return candidates
    .filter((name) => isCloseMatch(lowerCaseInput, name.toLowerCase()))
    .sort((a, b) => edits(a) - edits(b))[0];
}

/** A "Did you mean" sentence to append to an error, or an empty string if no candidate is close. */
export function formatSuggestion(input: string, candidates: readonly string[]): string {
  const name = findClosestMatch(input, candidates);
  return name === undefined ? '' : ` Did you mean "${name}"?`;
}
