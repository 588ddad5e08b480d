import { readFile } from 'node:fs/promises';
import { request } from 'node:http';
import { parse } from 'csv-parse/sync';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';
import { getDeliveredTexts, listAuditEntries, sendWithToolCalls } from '../agent-helpers.ts';
import { extractToken, requestConsoleLink, startConsoleFixture } from '../app/gateway/console/client.ts';
import { registerCleanup } from '../helpers/fixtures.ts';
import { ADMIN, assignRole, GUEST, getWorkspaceRole, MEMBER, OWNER, runAsOperator } from '../helpers/two-tenants.ts';
import { CHROMIUM, launchChromium } from './chromium.ts';

if (!CHROMIUM && process.env.CI) throw new Error('CI must run the browser tests: install chromium');
if (!CHROMIUM) process.stderr.write('SKIPPED: the browser tests, because chromium is not on PATH.\n');

const MARKUP = '<img src=x onerror=alert(1)>';
const FORMULA = '=1+1';
/** Waits for an Admin, and runs without a connection: the tool refuses the scheme. */
const FETCH = ['http_fetch', { url: `ftp://files.example/${MARKUP}` }];

let browser: Browser;

/** Fails the test if the page throws, or violates its Content-Security-Policy. */
async function openSignedInPage(link) {
  const context = await browser.newContext();
  const page = await context.newPage();
  const pageErrors = [];
  page.on('pageerror', (error) => pageErrors.push(error.message));
  page.on(
    'console',
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && pageErrors.push(message.text()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(pageErrors).toEqual([]);
  });
  await page.goto(link);
  await clickButton(page, 'Sign in');
  await page.getByRole('navigation').waitFor();
  return page;
}

const clickButton = (container, name) => container.getByRole('button', { name, exact: true }).dispatchEvent('click');
const openNavigationLink = (page, name) =>
  page.getByRole('navigation').getByRole('link', { name }).dispatchEvent('click');
const getField = (page, label) => page.getByLabel(label, { exact: true });
const expectText = (page, text) => expect.poll(() => page.locator('body').innerText()).toContain(text);

async function downloadCsv(page, button) {
  const [file] = await Promise.all([page.waitForEvent('download'), clickButton(page, button)]);
  return parse(await readFile(await file.path()), { bom: true, columns: true });
}

describe.skipIf(!CHROMIUM)('the console in Chromium', () => {
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  test('behind a proxy with a prefix, an Admin signs in, changes a role, approves a call and downloads usage', async () => {
    const foyer = await startConsoleFixture();
    const proxied = [];
    const proxy = await registerCleanup(
      listenOnLoopback((incoming, outgoing) => {
        const { url, method, headers } = incoming;
        proxied.push(`${url} ${headers.referer}`);
        const forwarded = request(foyer.server.url + url.replace('/bots/foyer', ''), { method, headers }, (answer) =>
          answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
        );
        incoming.pipe(forwarded).on('error', () => outgoing.destroy());
      }),
    );
    await foyer.reload({ gateway: { public_url: `${proxy.url}/bots/foyer/` } });
    await sendWithToolCalls(foyer, MEMBER, [FETCH]);
    const link = await requestConsoleLink(foyer, ADMIN);

    // A preview that runs scripts.
    const preview = await browser.newPage();
    await preview.goto(link);
    await expectText(preview, 'Welcome');
    await preview.close();
    const page = await openSignedInPage(link);
    expect(page.url()).not.toContain(extractToken(link));
    expect(await page.getByRole('navigation').innerText()).not.toMatch(/Settings|Secrets/);

    await openNavigationLink(page, 'Members');
    await getField(page, 'Search').fill('7004');
    await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
    const role = getField(page, `Role of ${GUEST}`);
    await role.selectOption('admin');
    await page.getByRole('dialog').press('Escape');
    await expect.poll(() => role.inputValue()).toBe('guest');
    await role.selectOption('member');
    await page.getByRole('dialog').waitFor();
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    await expectText(page, 'now has the Member role');
    expect(await getWorkspaceRole(foyer, GUEST)).toBe('acme/member');

    await openNavigationLink(page, 'Tools');
    await clickButton(page, 'Approve');
    await expect.poll(() => getDeliveredTexts(foyer, MEMBER).at(-1)).toContain('You said: go');
    await clickButton(getField(page, 'Policy of http_fetch'), 'Deny');
    await expectText(page, 'Set http_fetch');
    expect(await foyer.say(ADMIN, '/tools')).toContain('http_fetch: deny');

    await openNavigationLink(page, 'Usage');
    expect(await downloadCsv(page, 'Download CSV by user')).toMatchObject([{ user_id: MEMBER, calls: '2' }]);
    expect(await page.context().cookies()).toMatchObject([{ path: '/bots/foyer/console', httpOnly: true }]);
    await clickButton(page, 'Sign out');
    await expectText(page, 'Sign in to Foyer');
    expect(
      proxied.filter((line) => !line.startsWith('/bots/foyer/console/') || line.includes(extractToken(link))),
    ).toEqual([]);
  });

  test('markup and formulas stay text on each page and in each CSV', async () => {
    const foyer = await startConsoleFixture({ config: { default_model: FORMULA } });
    await foyer.say(MEMBER, 'hello', { person: { name: FORMULA } });
    await sendWithToolCalls(foyer, OWNER, [FETCH], { person: { name: MARKUP } });
    await runAsOperator(foyer, 'identity.set', { user: OWNER, key: 'name', value: MARKUP });
    await assignRole(foyer, ADMIN, 'acme', 'owner');
    await runAsOperator(foyer, 'identity.set', { user: ADMIN, key: 'name', value: MARKUP });
    await foyer.say(ADMIN, '/invite');
    for (const name of [MARKUP, FORMULA])
      await runAsOperator(foyer, 'knowledge.add', { workspace: 'acme', name, text: 't' });
    await runAsOperator(foyer, 'workspace.config', { workspace: 'acme', set: { display_name: MARKUP } });
    const page = await openSignedInPage(await requestConsoleLink(foyer, ADMIN));
    const expectPlainText = async (...texts) => {
      for (const text of texts) await expect.poll(() => page.locator('main').innerText()).toContain(text);
      expect(await page.locator('img:not([src="icon.svg"]), main a[href^="javascript"]').count()).toBe(0);
    };

    await expectText(page, MARKUP);
    await expectPlainText('Accounts');
    for (const [name, ...texts] of [
      ['Members', FORMULA],
      ['Invites', 'Open invites'],
      ['Tools', 'files.example'],
      ['Documents', 'In this workspace', FORMULA],
      ['Usage', 'By person', FORMULA],
    ]) {
      await openNavigationLink(page, name);
      await expectPlainText(...texts, MARKUP);
    }
    const files = [];
    for (const by of ['day', 'model', 'user']) files.push(await downloadCsv(page, `Download CSV by ${by}`));
    await openNavigationLink(page, 'Audit log');
    await expectPlainText('knowledge.add', MARKUP, FORMULA);
    files.push(await downloadCsv(page, 'Download CSV'));
    const cells = files.flat().flatMap(Object.values);
    expect(cells).toEqual(expect.arrayContaining([`'${FORMULA}`, `local/${FORMULA}`, MARKUP]));
    expect(cells.filter((cell) => /^[=+@-]/.test(cell))).toEqual([]);

    await openNavigationLink(page, 'Try the agent');
    foyer.model.queue(`**Bold** ${MARKUP} ![x](x) [link](javascript:alert(1))`);
    await getField(page, 'Message').fill('hello');
    await page.keyboard.press('Enter');
    await expectPlainText(`Bold ${MARKUP}`);
  });

  test('an Owner changes settings, stores a secret, adds a document and chats', async () => {
    const foyer = await startConsoleFixture();
    const page = await openSignedInPage(await requestConsoleLink(foyer, OWNER));
    await openNavigationLink(page, 'Settings');
    await page.getByLabel('The system prompt').fill('"Quoted", for {{identity.nmae}}');
    await clickButton(page, 'Save');
    await expectText(page, 'unknown variable identity.nmae');
    await openNavigationLink(page, 'Usage');
    await clickButton(page.getByRole('dialog'), 'Cancel');
    await page.getByLabel('The system prompt').fill('"Quoted"');
    await page.getByLabel('Default timezone').fill('Seoul');
    await getField(page, 'Tokens a month').fill('900000');
    await clickButton(page, 'Save');
    await expectText(page, 'Saved the settings');
    expect(await foyer.runCliJson('workspace config acme')).toMatchObject({ 'budget.monthly_tokens': 900_000 });

    await openNavigationLink(page, 'Secrets');
    await getField(page, 'Name').fill('LOCAL_API_KEY');
    await getField(page, 'Value').fill('key-of-acme');
    await clickButton(page, 'Store');
    await expectText(page, 'Stored LOCAL_API_KEY');
    expect(await getField(page, 'Value').inputValue()).toBe('');

    await openNavigationLink(page, 'Documents');
    const file = { name: '메뉴 & prices.md', mimeType: 'text/markdown', buffer: Buffer.from('Tea is 3.') };
    await page.locator('input[type=file]').setInputFiles(file);
    await clickButton(page, 'Upload');
    await clickButton(page, `Remove ${file.name}`);
    await clickButton(page.getByRole('dialog'), 'Remove');
    await expectText(page, 'No documents yet');

    await openNavigationLink(page, 'Try the agent');
    foyer.model.requiredKey = 'key-of-acme';
    foyer.model.queue({ toolCalls: [{ name: FETCH[0], arguments: FETCH[1] }] }, { text: 'Half of it', hang: 3 });
    await getField(page, 'Message').fill('hello');
    await page.keyboard.press('Enter');
    await clickButton(page, 'Approve');
    await expectText(page, 'Half');
    expect(foyer.model.requests[0].system).toContain('"Quoted"');
    expect(foyer.model.requests[0].system).toContain('Asia/Seoul');
    await clickButton(page, 'Stop');
    await expect.poll(() => foyer.model.open).toBe(0);
  });

  test.each([
    ['a double click', (button) => button.dblclick({ delay: 80 })],
    [
      'a double Enter',
      async (button) => {
        await button.press('Enter');
        await button.page().keyboard.press('Enter');
      },
    ],
  ])('%s acts once', async (_gesture, activateTwice) => {
    const foyer = await startConsoleFixture();
    await sendWithToolCalls(foyer, MEMBER, [FETCH, ['http_fetch', { url: 'ftp://files.example/second' }]]);
    const page = await openSignedInPage(await requestConsoleLink(foyer, OWNER));
    const findButton = (name) => page.getByRole('button', { name, exact: true });

    await openNavigationLink(page, 'Tools');
    await activateTwice(findButton('Approve').first());
    await expectText(page, 'Approved http_fetch');
    await expect.poll(() => findButton('Approve').count()).toBe(1);
    expect(await listAuditEntries(foyer, 'approval.decide')).toHaveLength(1);

    await openNavigationLink(page, 'Invites');
    await getField(page, 'Number of people').fill('2');
    const inviteCount = (await listAuditEntries(foyer, 'invite.create')).length;
    await activateTwice(findButton('Create invite'));
    await expectText(page, 'Created the invite');
    expect(await listAuditEntries(foyer, 'invite.create')).toHaveLength(inviteCount + 1);

    await openNavigationLink(page, 'Try the agent');
    foyer.model.queue({ text: 'Half of it', hang: 3 });
    await getField(page, 'Message').fill('hello');
    await activateTwice(findButton('Send'));
    await expectText(page, 'Half');
    expect(await findButton('Stop').count()).toBe(1);
    await clickButton(page, 'Stop');
  });

  test('a call that can no longer run, or that someone else decided, keeps its row and shows its state', async () => {
    const foyer = await startConsoleFixture();
    await sendWithToolCalls(foyer, MEMBER, [FETCH, ['http_fetch', { url: 'ftp://files.example/second' }]]);
    const page = await openSignedInPage(await requestConsoleLink(foyer, OWNER));
    await openNavigationLink(page, 'Tools');
    await expectText(page, 'files.example/second');
    const rows = page.getByRole('region', { name: 'Waiting for approval' }).getByRole('listitem');
    const [first] = await runAsOperator(foyer, 'approval.list', { workspace: 'acme' });
    await foyer.say(ADMIN, `/deny ${first.id}`);
    await foyer.say(ADMIN, '/tools http_fetch deny');
    await clickButton(rows.nth(1), 'Approve');
    await expect
      .poll(() => rows.allInnerTexts())
      .toEqual([expect.stringContaining('Denied'), expect.stringContaining('no longer allows it')]);
    expect(await page.locator('body').innerText()).not.toContain('Approved');
  });

  test('the Members page overwrites no role or removal that it has not shown', async () => {
    const foyer = await startConsoleFixture();
    const page = await openSignedInPage((await foyer.runCliJson('console')).url);
    await getField(page, 'Workspace').selectOption('acme');
    await openNavigationLink(page, 'Members');
    await expectText(page, 'Assigned');
    const changeRole = async (user, role) => {
      await getField(page, `Role of ${user}`).selectOption(role);
      await clickButton(page.getByRole('dialog'), 'Change role');
    };
    const submitId = async (title, verb, user) => {
      const form = page.getByRole('region', { name: title });
      await form.getByLabel('User id').fill(user);
      await clickButton(form, verb);
    };
    const getNotice = () => page.getByRole('status').innerText();

    await submitId('Add someone by id', 'Add', ADMIN);
    await expect.poll(getNotice).toContain('Already a member');
    expect(await getWorkspaceRole(foyer, ADMIN)).toBe('acme/admin');

    await getField(page, `Role of ${GUEST}`).selectOption('member');
    await runAsOperator(foyer, 'identity.remove', { workspace: 'acme', user: GUEST });
    await clickButton(page.getByRole('dialog'), 'Change role');
    await expect.poll(getNotice).toContain('removed');
    await expect.poll(() => getField(page, `Role of ${GUEST}`).count()).toBe(0);

    await assignRole(foyer, MEMBER, 'acme', 'guest');
    await changeRole(MEMBER, 'admin');
    await expect.poll(() => getField(page, `Role of ${MEMBER}`).inputValue()).toBe('guest');
    expect(await getWorkspaceRole(foyer, MEMBER)).toBe('acme/guest');

    await submitId('Readmit someone who was removed', 'Readmit', GUEST);
    await expect.poll(getNotice).toContain('now has the Member role');
  });

  test('assigning a member who came by first contact changes their source', async () => {
    const foyer = await startConsoleFixture();
    await foyer.say('telegram:501', 'hello');
    const page = await openSignedInPage((await foyer.runCliJson('console')).url);
    await getField(page, 'Workspace').selectOption('default');
    await openNavigationLink(page, 'Members');
    const row = page.getByRole('row', { name: 'telegram:501' });
    await expect.poll(() => row.innerText()).toContain('First contact');
    await clickButton(row, 'Assign Person 501');
    await clickButton(page.getByRole('dialog'), 'Assign');
    await expect.poll(() => row.innerText()).toContain('Assigned');
  });

  test('a page on another port can neither act, read nor frame, though it gets the cookie', async () => {
    const foyer = await startConsoleFixture();
    const page = await openSignedInPage(await requestConsoleLink(foyer, OWNER));
    const target = `${foyer.server.url}/console`;
    let cookie = '';
    const other = await registerCleanup(
      listenOnLoopback(({ headers }, response) => {
        cookie ||= headers.cookie;
        response.writeHead(200, { 'content-type': 'text/html' }).end(`<iframe src="${target}/"></iframe>`);
      }),
    );
    const otherOriginPage = await page.context().newPage();
    await otherOriginPage.goto(`${other.url}/console/`);
    expect(otherOriginPage.frames().map((frame) => frame.url())).not.toContain(`${target}/`);

    const url = `${target}/api/admin/identity.assign`;
    const body = JSON.stringify({ workspace: 'acme', user: GUEST, role: 'owner' });
    const outcomes = await otherOriginPage.evaluate(
      ([url, body]) =>
        Promise.all(
          [{ mode: 'no-cors' }, {}, { headers: { 'x-foyer-console': 'guess' } }].map((init) =>
            fetch(url, { method: 'POST', body, credentials: 'include', ...init }).then(
              ({ type }) => type,
              () => 'blocked',
            ),
          ),
        ),
      [url, body],
    );
    expect(outcomes).not.toContain('cors');
    expect(cookie).toContain('foyer_console=');
    const replayed = await fetch(url, { method: 'POST', body, headers: { cookie, 'x-foyer-console': 'none' } });
    expect(replayed.status).toBe(401);
    expect(await getWorkspaceRole(foyer, GUEST)).toBe('acme/guest');
  });

  test("a demoted user's open page loses its permissions immediately, and shows the reason", async () => {
    const foyer = await startConsoleFixture();
    const page = await openSignedInPage(await requestConsoleLink(foyer, OWNER));
    await openNavigationLink(page, 'Secrets');
    await expectText(page, 'No secrets yet');
    await assignRole(foyer, OWNER, 'acme', 'admin');
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
    await expectText(page, 'Your role is now Admin');
    await expectText(page, 'This page is for Owners');

    await openNavigationLink(page, 'Members');
    await clickButton(page, `Remove ${GUEST}`);
    await page.getByRole('dialog').waitFor();
    await assignRole(foyer, OWNER, 'acme', 'member');
    await page.evaluate(() => document.querySelector('dialog')?.close('yes'));
    await expectText(page, 'You no longer have access');
    await expectText(page, 'Your role is now Member');
    expect(await page.locator('body').innerText()).not.toContain(GUEST);
    expect(await listAuditEntries(foyer, 'identity.remove')).toEqual([]);
  });

  test('the operator creates a workspace, invites its Owner and switches to another', async () => {
    const foyer = await startConsoleFixture();
    const page = await openSignedInPage((await foyer.runCliJson('console')).url);
    await getField(page, 'Id').fill('gamma');
    await clickButton(page, 'Create');
    await page.locator('select[name=role]').selectOption('owner');
    await clickButton(page, 'Create invite');
    await foyer.say(GUEST, await page.locator('samp').innerText());
    expect(await getWorkspaceRole(foyer, GUEST)).toBe('gamma/owner');
    expect(await page.locator('select[name=role]').inputValue()).toBe('member');

    await openNavigationLink(page, 'Members');
    await getField(page, 'Workspace').selectOption('acme');
    await expectText(page, MEMBER);
  });
});
