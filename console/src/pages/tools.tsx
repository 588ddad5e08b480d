import type { VNode } from 'preact';
import type { Policy } from '../../../core/config/tool-policy.ts';
import { callOperation } from '../api-client.ts';
import { type PageProps, useConsole } from '../context.ts';
import { useAction, useOperation } from '../hooks.ts';
import { Approvals } from '../ui/approvals.tsx';
import { Card, QueryView, type Tone } from '../ui/components.tsx';

/** From loosest to strictest. */
const POLICIES: ReadonlyArray<[Policy, string, Tone]> = [
  ['allow', 'Allow', 'success'],
  ['supervised', 'Ask first', 'warning'],
  ['deny', 'Deny', 'error'],
];

/** The tools' own descriptions are written for the model. */
const TOOL_DESCRIPTIONS: Readonly<Record<string, string>> = {
  memory_store: 'Remembers a fact about the person who is talking.',
  memory_recall: 'Looks through what it remembers about that person.',
  memory_forget: 'Forgets one such fact.',
  knowledge_search: "Searches this workspace's documents.",
  reminder_set: 'Sets a reminder in the chat.',
  reminder_cancel: 'Lists and cancels reminders.',
  current_time: 'Tells the date and time.',
  http_fetch: 'Reads a public web page or file.',
  default: 'Applies to every tool that has no setting of its own.',
};

interface PolicyProps {
  name: string;
  policy: string | null;
  loosest: Policy;
  onSelect(tool: string, policy: Policy, label: string): void;
}

function PolicyRow({ name, policy, loosest, onSelect }: PolicyProps): VNode {
  const loosestIndex = POLICIES.findIndex(([value]) => value === loosest);
  return (
    <li>
      <div class="two-lines">
        {name === 'default' ? <span>Default</span> : <code>{name}</code>}
        <small>
          {Object.hasOwn(TOOL_DESCRIPTIONS, name) ? TOOL_DESCRIPTIONS[name] : 'Added by the operator.'}
          {policy === null && ' Not set yet.'}
          {loosestIndex > 0 && ' The operator does not permit a less strict policy.'}
        </small>
      </div>
      <fieldset class="segments" aria-label={`Policy of ${name}`}>
        {POLICIES.map(([value, label, tone], index) => (
          <button
            key={value}
            type="button"
            class={tone}
            aria-pressed={value === policy}
            disabled={index < loosestIndex}
            onClick={() => onSelect(name, value, label)}
          >
            {label}
          </button>
        ))}
      </fieldset>
    </li>
  );
}

export function Tools({ workspace }: PageProps): VNode {
  const policies = useOperation('tools.list', { workspace });
  const action = useAction(policies.reload);
  const { confirm } = useConsole();
  const onSelect = (tool: string, policy: Policy, label: string): void =>
    action.run(async () => {
      const body = 'This changes every tool that has no setting of its own, including those that are added later.';
      const prompt = { title: `Make “${label}” the default?`, body, action: 'Change default' };
      if (tool === 'default' && !(await confirm(prompt))) return undefined;
      await callOperation('tools.set', { workspace, tool, policy });
      return `Set ${tool} to “${label}”.`;
    });
  return (
    <>
      <Approvals workspace={workspace} />
      <Card title="Policy">
        <QueryView query={policies}>
          {(listing) => (
            <>
              <ul class="rows">
                {[...listing.tools, { name: 'default', ...listing.default }].map((tool) => (
                  <PolicyRow key={tool.name} {...tool} onSelect={onSelect} />
                ))}
              </ul>
              <div class="footnote">
                <p>“Ask first” asks an Admin. For memories and reminders it asks the user who owns them.</p>
                {listing.has_rules && <p>The operator's rules change some of these by role, channel or audience.</p>}
                {listing.unconnected.map(({ server }) => (
                  <p key={server}>
                    The tools of <code>{server}</code> appear once the agent has connected to it, at its next message.
                  </p>
                ))}
              </div>
            </>
          )}
        </QueryView>
      </Card>
    </>
  );
}
