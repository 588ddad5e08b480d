import { expect, test } from 'vitest';
import { findClosestMatch } from '../../../core/common/closest-match.ts';

const CANDIDATES = ['help', 'agent', 'users', 'usage', 'system_prompt', 'workspace.join'];

test.each([
  ['hlep', 'help'],
  ['user', 'users'],
  ['Agnet', 'agent'],
  ['sytem-prompt', 'system_prompt'],
  ['prompt', 'system_prompt'],
  ['nope', undefined],
  ['e', undefined],
  ['', undefined],
  ['workspace.frob', undefined],
])('the closest match of %j is %j', (input, expected) => {
  expect(findClosestMatch(input, CANDIDATES)).toBe(expected);
});
