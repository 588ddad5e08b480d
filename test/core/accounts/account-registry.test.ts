import { expect, test } from 'vitest';
import { AccountRegistry } from '../../../core/accounts/account-registry.ts';

const createAccount = (name) => ({ settings: { name }, adapter: {} });
const createRegistry = (accounts = []) => new AccountRegistry({ current: { accounts } });

test("a workspace's accounts exclude those pinned to another workspace", () => {
  const registry = createRegistry([
    { name: 'shared' },
    { name: 'acme-bot', workspace: 'acme' },
    { name: 'globex-bot', workspace: 'globex' },
  ]);
  expect(registry.listConfigured('acme').map(({ name }) => name)).toEqual(['shared', 'acme-bot']);
});

test('lookups use the reloaded config', () => {
  const source = { current: { accounts: [{ name: 'old' }] } };
  const registry = new AccountRegistry(source);
  source.current = { accounts: [{ name: 'new' }] };
  expect(registry.findConfigured('old')).toBeUndefined();
  expect(registry.findConfigured('new')).toEqual({ name: 'new' });
});

test('removing a running account keeps the others', () => {
  const registry = createRegistry();
  registry.addRunning(createAccount('first'));
  registry.addRunning(createAccount('second'));
  registry.removeRunning('first');
  expect(registry.listRunning()).toEqual([createAccount('second')]);
});

test('a second running account with the same name is refused', () => {
  const registry = createRegistry();
  registry.addRunning(createAccount('telegram'));
  expect(() => registry.addRunning(createAccount('telegram'))).toThrow('Account telegram is already running');
});
