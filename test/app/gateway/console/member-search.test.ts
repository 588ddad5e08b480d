import { expect, test } from 'vitest';
import { startHarness } from '../../../helpers/fixtures.ts';
import { assignRole, runAsOperator } from '../../../helpers/two-tenants.ts';

test('members are found by a part of their present name, handle or id, in their own workspace alone', async () => {
  const grants = [{ user_id: 'helper', workspaces: ['acme'], role: 'admin' }];
  const config = { workspaces: { acme: {}, beta: {} }, identity: { cross_workspace: { grants } } };
  const foyer = await startHarness({ config });
  const names = ['Иван Петров', '김민아', '100% "sure"', 'Former name', 'Иван of beta'];
  for (const [index, name] of names.entries()) {
    await assignRole(foyer, `telegram:1${index}`, index < 4 ? 'acme' : 'beta', index ? 'member' : 'admin');
    await foyer.say(`telegram:1${index}`, '/whoami', { person: { name, handle: `nick${index}` } });
  }
  await foyer.say('telegram:13', '/set name Mina', { person: { name: names[3], handle: 'nick3' } });
  const preference = { user: 'telegram:13', workspace: 'acme', key: 'note', value: 'a\0b' };
  await runAsOperator(foyer, 'identity.set', preference);
  const searchNames = async (filter) =>
    (await runAsOperator(foyer, 'identity.list', { workspace: 'acme', ...filter })).rows.map((row) => row.display_name);

  const expected = {
    'иван п': [names[0]],
    민아: [names[1]],
    '@NICK1': [names[1]],
    '%': [names[2]],
    '"sure': [names[2]],
    MINA: ['Mina'],
    'telegram:13': ['Mina'],
    help: ['helper'],
    Former: [],
    _: [],
    display: [],
  };
  for (const [search, rows] of Object.entries(expected)) expect(await searchNames({ search }), search).toEqual(rows);
  expect(await searchNames({ role: 'admin' })).toEqual(['helper', names[0]]);
  expect(await searchNames({ role: 'member', search: 'nick', limit: 2, page: 2 })).toEqual(['Mina']);
});
