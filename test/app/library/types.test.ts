import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createTempDeployment } from '../../helpers/fixtures.ts';
import { compileProject } from '../../package/project.ts';

test('the type checker accepts valid use, and rejects each invalid use when its suppression comment is removed', async () => {
  const source = readFileSync(new URL('type-claims.ts', import.meta.url), 'utf8');
  const unsuppressed = source.replaceAll('@ts-expect-error', '');
  const diagnostics = await compileProject(createTempDeployment().directory, {
    'claims.ts': source,
    'bare.ts': unsuppressed,
  });

  const expectedErrorLines = source
    .split('\n')
    .flatMap((line, index) => (line.includes('@ts-expect-error') ? `bare.ts(${index + 2}` : []));
  expect(expectedErrorLines.length).toBeGreaterThan(15);
  expect([...new Set(diagnostics.match(/^\S[^,\n]*/gm))], diagnostics).toEqual(expectedErrorLines);
});
