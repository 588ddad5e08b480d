import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OperationResult } from '../api-client.ts';
import { callOperation } from '../api-client.ts';
import { isOperator, type PageProps, useConsole } from '../context.ts';
import { formatCount } from '../format.ts';
import { useAction, useLeaveWarning, useOperation } from '../hooks.ts';
import { Card, QueryView } from '../ui/components.tsx';
import { Field } from '../ui/form.tsx';

const BUDGET_FIELDS = [
  ['budget.daily_tokens', 'Tokens a day'],
  ['budget.monthly_tokens', 'Tokens a month'],
  ['budget.user_daily_tokens', 'Tokens a day, per person'],
  ['budget.daily_usd', 'Dollars a day'],
  ['budget.monthly_usd', 'Dollars a month'],
  ['budget.user_daily_usd', 'Dollars a day, per person'],
] as const;
const TEMPLATE_VARIABLES = ['display_name', 'language', 'timezone', 'role', 'channel'];

type Values = Record<string, unknown>;

interface FormProps extends PageProps {
  initialValues: Values;
  choices: OperationResult<'workspace.choices'>;
  onSaved(): void;
}

function SettingsForm({ workspace, initialValues, choices, onSaved }: FormProps): VNode {
  const { viewer } = useConsole();
  const [saved, setSaved] = useState(initialValues);
  const [edits, setEdits] = useState<Record<string, string>>({});
  const action = useAction();
  const getSavedText = (key: string): string =>
    key.startsWith('budget.') && saved[key] === 'unlimited' ? '' : String(saved[key] ?? '');
  const changed = Object.entries(edits).filter(([key, text]) => text !== getSavedText(key));
  useLeaveWarning(changed.length > 0);
  const getFieldText = (key: string): string => edits[key] ?? getSavedText(key);
  const bindInput = (key: string): { value: string; onInput(event: { currentTarget: { value: string } }): void } => ({
    value: getFieldText(key),
    onInput: ({ currentTarget }) => setEdits({ ...edits, [key]: currentTarget.value }),
  });
  const listModels = (provider: string): string[] =>
    choices.providers.find(({ name }) => name === provider)?.models ?? [];

  async function saveSettings(): Promise<string> {
    const set: Record<string, string> = {};
    const unset: string[] = [];
    for (const [key, text] of changed) {
      const isBudget = key.startsWith('budget.');
      // Quoted, so that text which looks like a number or a quotation stays as it was typed.
      if (text.trim()) set[key] = isBudget ? String(Number(text)) : JSON.stringify(text);
      else if (isBudget && isOperator(viewer)) set[key] = 'unlimited';
      else if (choices.stored.includes(key)) unset.push(key);
    }
    // A change of provider drops the model, even one of the same name.
    if (set.default_provider) set.default_model = JSON.stringify(getFieldText('default_model'));
    setSaved(await callOperation('workspace.config', { workspace, set, unset }));
    setEdits({});
    onSaved();
    return 'Saved the settings.';
  }

  function getOperatorLimit(key: string): number | undefined {
    const operatorLimit = choices.operator_settings[key];
    return typeof operatorLimit === 'number' && !isOperator(viewer) ? operatorLimit : undefined;
  }

  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (changed.length > 0) action.run(saveSettings);
      }}
    >
      <Card title="Workspace and model">
        <div class="grid">
          <Field label="Display name">
            <input maxLength={100} {...bindInput('display_name')} />
          </Field>
          <Field label="Provider">
            <select
              value={getFieldText('default_provider')}
              onInput={({ currentTarget: { value } }) =>
                setEdits({ ...edits, default_provider: value, default_model: listModels(value)[0] ?? '' })
              }
            >
              {choices.providers.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
          <Field label="Model">
            <select {...bindInput('default_model')}>
              {listModels(getFieldText('default_provider')).map((model) => (
                <option key={model}>{model}</option>
              ))}
            </select>
          </Field>
        </div>
      </Card>
      <Card title="Prompt">
        <div class="padded">
          <Field label="The system prompt of every conversation" hint="Leave it empty to use the default prompt.">
            <textarea rows={8} {...bindInput('system_prompt')} />
          </Field>
        </div>
        <p class="footnote variables">
          Filled in for each person:
          {TEMPLATE_VARIABLES.map((name) => (
            <code key={name}>{`{{identity.${name}}}`}</code>
          ))}
        </p>
      </Card>
      <Card title="First contact">
        <div class="padded">
          <Field
            label="Welcome message"
            hint="The reply to /start and to a mention with no text. It takes the same variables."
          >
            <textarea rows={3} {...bindInput('welcome_message')} />
          </Field>
        </div>
        <div class="grid">
          <Field label="Default language" hint="A name or a code, such as Korean or ko.">
            <input {...bindInput('language')} />
          </Field>
          <Field label="Default timezone" hint="A zone, its city or an offset, such as Seoul or UTC+9.">
            <input {...bindInput('timezone')} />
          </Field>
        </div>
      </Card>
      <Card title="Budget">
        <div class="grid">
          {BUDGET_FIELDS.map(([key, label]) => {
            const operatorLimit = getOperatorLimit(key);
            return (
              <Field
                key={key}
                label={label}
                hint={operatorLimit !== undefined && `At most ${formatCount(operatorLimit)}.`}
              >
                <input
                  type="number"
                  min={0}
                  max={operatorLimit}
                  step={key.endsWith('usd') ? 'any' : 1}
                  placeholder={operatorLimit === undefined ? 'No limit' : String(operatorLimit)}
                  {...bindInput(key)}
                />
              </Field>
            );
          })}
        </div>
      </Card>
      <div class={changed.length > 0 ? 'buttons unsaved' : 'buttons'}>
        {changed.length > 0 && <span class="muted">Not saved yet</span>}
        <button type="button" disabled={changed.length === 0} onClick={() => setEdits({})}>
          Discard
        </button>
        <button type="submit" class="primary" disabled={changed.length === 0} aria-busy={action.busy}>
          Save
        </button>
      </div>
    </form>
  );
}

export function Settings({ workspace }: PageProps): VNode {
  const settings = useOperation('workspace.settings', { workspace });
  const choices = useOperation('workspace.choices', { workspace });
  return (
    <QueryView query={settings}>
      {(initialValues) => (
        <QueryView query={choices}>
          {(availableChoices) => (
            <SettingsForm
              workspace={workspace}
              initialValues={initialValues}
              choices={availableChoices}
              onSaved={choices.reload}
            />
          )}
        </QueryView>
      )}
    </QueryView>
  );
}
