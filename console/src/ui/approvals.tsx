import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { describeApprovalState } from '../../../core/i18n/approvals.ts';
import type { OperationResult } from '../api-client.ts';
import { callOperation } from '../api-client.ts';
import { isOperator, type PageProps, useConsole } from '../context.ts';
import { formatDateTime } from '../format.ts';
import { REFRESH_INTERVAL_MS, useAction, useOperation } from '../hooks.ts';
import { Badge, Card, EmptyState, QueryView, useUserRenderer } from './components.tsx';

type Approval = OperationResult<'approval.list'>[number];
type State = Approval['state'];

function StateLabel({ tool, state }: Pick<Approval, 'tool' | 'state'>): VNode {
  if (state === 'approved' || state === 'started') return <Badge tone="success">Approved</Badge>;
  if (state === 'denied') return <Badge tone="error">Denied</Badge>;
  return (
    <>
      <small>{describeApprovalState(tool, state).en}</small>
      {state === 'deferred' ? <Badge tone="warning">Waiting</Badge> : <Badge tone="error">Not run</Badge>}
    </>
  );
}

interface DecisionProps extends Pick<Approval, 'id' | 'tool'> {
  /** The latest state from the server. It takes precedence over the result of a decision made here. */
  state?: State;
  onSettled?(): void;
}

/** The buttons of a pending call, or the state of any other. */
export function Decision({ id, tool, state = 'pending', onSettled }: DecisionProps): VNode {
  const { viewer, notify } = useConsole();
  const action = useAction(onSettled);
  const [decidedState, setDecidedState] = useState<State>('pending');
  const submitDecision = (approve: boolean): void =>
    action.run(async () => {
      const user = isOperator(viewer) ? undefined : viewer.user_id;
      const result = await callOperation('approval.decide', { user, id, approve });
      setDecidedState(result.state);
      notify(describeApprovalState(tool, result.state).en, result.approved === approve ? 'success' : 'error');
      return undefined;
    });
  const currentState = state === 'pending' ? decidedState : state;
  return (
    <div class="buttons decision">
      {currentState === 'pending' ? (
        <>
          <button type="button" aria-busy={action.busy} onClick={() => submitDecision(false)}>
            Deny
          </button>
          <button type="button" class="primary" aria-busy={action.busy} onClick={() => submitDecision(true)}>
            Approve
          </button>
        </>
      ) : (
        <StateLabel tool={tool} state={currentState} />
      )}
    </div>
  );
}

/**
 * The calls that were waiting at any time since the page opened, in order of first appearance, with their latest
 * states. A decided row stays, so that another call's button never moves under the pointer.
 */
function useStableRows(latestRows: readonly Approval[] | undefined): Approval[] {
  const [rows] = useState(() => new Map<string, Approval>());
  for (const row of latestRows ?? []) {
    const existingRow = rows.get(row.id);
    // The server drops the arguments when the turn ends.
    if (existingRow) rows.set(row.id, { ...existingRow, state: row.state });
    else if (row.state === 'pending' || row.state === 'deferred') rows.set(row.id, row);
  }
  // An erased user's rows are gone from the server, and must not stay on the page.
  for (const id of rows.keys()) if (latestRows && !latestRows.some((row) => row.id === id)) rows.delete(id);
  return [...rows.values()];
}

export function Approvals({ workspace }: PageProps): VNode {
  const approvals = useOperation('approval.list', { workspace, include_finished: true }, REFRESH_INTERVAL_MS);
  const rows = useStableRows(approvals.data);
  const renderUser = useUserRenderer(
    workspace,
    rows.map(({ user_id }) => user_id),
  );
  return (
    <Card title="Waiting for approval">
      <QueryView query={approvals}>
        {() =>
          rows.length === 0 ? (
            <EmptyState title="Nothing is waiting">Calls of tools that are set to “Ask first” appear here.</EmptyState>
          ) : (
            <ul class="rows">
              {rows.map((row) => (
                <li key={row.id}>
                  {renderUser(row.user_id)}
                  <div class="two-lines">
                    <code>{row.tool}</code>
                    <small>Expires {formatDateTime(row.expires_at)}</small>
                  </div>
                  <pre>{row.arguments}</pre>
                  <Decision id={row.id} tool={row.tool} state={row.state} onSettled={approvals.reload} />
                </li>
              ))}
            </ul>
          )
        }
      </QueryView>
    </Card>
  );
}
