import type { VNode } from 'preact';
import { callOperation, getErrorMessage, sendRequest } from '../api-client.ts';
import { type PageProps, useConsole } from '../context.ts';
import { formatCount, formatDateTime, formatPlural } from '../format.ts';
import { useAction, useOperation } from '../hooks.ts';
import { Badge, Card, EmptyState, QueryView } from '../ui/components.tsx';
import { AddForm, Field } from '../ui/form.tsx';
import { Table, useRemovalColumn } from '../ui/table.tsx';

export function Documents({ workspace }: PageProps): VNode {
  const { confirm } = useConsole();
  const documents = useOperation('knowledge.list', { workspace });
  const action = useAction(documents.reload);

  async function uploadFiles(getField: (name: string) => string, data: FormData): Promise<string | undefined> {
    const files = data.getAll('files') as File[];
    const existingNames = files
      .map(({ name }) => name.normalize('NFC'))
      .filter((name) => documents.data?.some((stored) => stored.name === name));
    const body = `The current text of ${existingNames.join(', ')} will be lost.`;
    const prompt = {
      title: `Replace ${formatPlural(existingNames.length, 'document')}?`,
      body,
      action: 'Replace',
      danger: true,
    };
    if (existingNames.length > 0 && !(await confirm(prompt))) return undefined;
    const failures: string[] = [];
    for (const file of files) {
      const query = new URLSearchParams({ workspace, name: file.name });
      if (getField('public')) query.set('public', getField('public'));
      await sendRequest(`api/admin/knowledge.upload?${query}`, { method: 'POST', body: file }).catch((error: unknown) =>
        failures.push(`${file.name}: ${getErrorMessage(error)}`),
      );
    }
    const summary = `Added ${formatPlural(files.length - failures.length, 'document')}.`;
    if (failures.length > 0) throw new Error([summary, ...failures].join('\n'));
    return summary;
  }

  const removalColumn = useRemovalColumn(action, 'The agent will no longer find it.', (name) =>
    callOperation('knowledge.remove', { workspace, name }),
  );

  return (
    <>
      <Card title="Add documents">
        <AddForm action={action} label="Upload" submit={uploadFiles}>
          <Field label="PDF, Word or text files">
            <input name="files" type="file" multiple required />
          </Field>
          <Field label="Used in answers to">
            <select name="public">
              <option value="">Unchanged (Members, if new)</option>
              <option value="false">Members only</option>
              <option value="true">Everyone, Guests and strangers too</option>
            </select>
          </Field>
        </AddForm>
      </Card>
      <Card title="In this workspace">
        <QueryView query={documents}>
          {(rows) => (
            <Table
              rows={rows}
              getRowKey={({ name }) => name}
              empty={
                <EmptyState title="No documents yet">Upload a handbook, a price list or common questions.</EmptyState>
              }
              columns={[
                { heading: 'Name', cell: ({ name }) => <bdi>{name}</bdi> },
                {
                  heading: 'For',
                  cell: (row) => (row.public ? <Badge tone="warning">Everyone</Badge> : <Badge>Members</Badge>),
                },
                { heading: 'Characters', kind: 'number', cell: ({ characters }) => formatCount(characters) },
                { heading: 'Added', kind: 'time', cell: ({ added_at }) => formatDateTime(added_at) },
                removalColumn,
              ]}
            />
          )}
        </QueryView>
      </Card>
    </>
  );
}
