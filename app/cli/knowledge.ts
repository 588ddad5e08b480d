import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Command, Option } from 'commander';
import { FoyerError } from '../../core/common/errors.ts';
import type { Config } from '../../core/config/config.ts';
import { resolvePath } from '../../core/config/source.ts';
import { listPathSuffixes } from '../../core/memory/document-name.ts';
import { executeAsOperator } from '../../core/operations/execute.ts';
import { addDocument, listDocuments, removeDocument } from '../../core/operations/knowledge.ts';
import { extractText } from '../../core/text/documents/extract.ts';
import { type CliContext, createCliOperator } from './context.ts';
import { formatTable, formatUtcMinute } from './format.ts';
import { runWithProgress } from './progress.ts';

interface Document {
  name: string;
  text: string;
  source_path: string;
}

async function readDocument({ limits }: Config, path: string): Promise<Document> {
  const name = basename(path);
  try {
    if ((await stat(path)).size > limits.attachment_bytes)
      throw new Error(`the file is larger than limits.attachment_bytes (${limits.attachment_bytes})`);
    const { text, truncated } = await extractText(
      { bytes: await readFile(path), name },
      { maxChars: limits.document_characters },
    );
    if (truncated)
      throw new Error(
        `the text is longer than limits.document_characters (${limits.document_characters}). Split the file`,
      );
    return { name, text, source_path: join(await realpath(dirname(path)), name) };
  } catch (cause) {
    throw new FoyerError('bad_document', `Nothing was added. Cannot read ${path}`, { cause });
  }
}

/** Reads each file once. Files of the same name are named by the shortest path suffix that tells them apart. */
async function readDocuments(config: Config, paths: string[]): Promise<Document[]> {
  const documents = new Map<string, Document>();
  for (const path of paths) {
    const document = await readDocument(config, path);
    documents.set(document.source_path, document);
  }
  const suffixGroups = Map.groupBy([...documents.keys()].flatMap(listPathSuffixes), (suffix) => suffix);
  return [...documents.values()].map((document) => ({
    ...document,
    name:
      listPathSuffixes(document.source_path).find((suffix) => suffixGroups.get(suffix)?.length === 1) ?? document.name,
  }));
}

function describeAudience(workspace: string, isPublic: boolean): string {
  if (isPublic)
    return `Anyone who can chat in ${workspace} can read a document for everyone. To restrict it, add it again with --members.`;
  return [
    `A document for Members is read by those who were assigned or invited to ${workspace}, and by Members in its bound groups and teams.`,
    'Guests, and people who only wrote to the bot, cannot read it.',
    `To let everyone read it, add it again with --public. To let one person: foyer identity assign USER --workspace ${workspace} --role member`,
  ].join('\n');
}

export function addKnowledgeCommands(program: Command, cli: CliContext): void {
  const group = program.command('knowledge').description("Manage a workspace's documents");

  group
    .command('add <workspace> <files...>')
    .description('Add Markdown, text, PDF or Word files. Adding a file again replaces its document')
    .option('--public', 'let everyone read them, Guests and strangers too')
    .addOption(new Option('--members', 'restrict them to Members (the default for a new document)').conflicts('public'))
    .action((workspace: string, files: string[], options: { public?: true; members?: true }) =>
      cli.withServices(async (services) => {
        // All files are read first, so that nothing is added if one is unreadable.
        const paths = files.map((file) => resolvePath(file, cli.io.cwd, cli.io.env));
        const documents = await readDocuments(services.config, paths);
        const operator = createCliOperator();
        const audience = { public: options.members ? false : options.public };
        const added = [];
        const notes: string[] = [];
        for (const document of documents) {
          const input = { workspace, ...document, ...audience };
          const result = await runWithProgress(cli.io.stderr, `Indexing ${document.name}`, async (reportProgress) => {
            const published = await executeAsOperator(services, { ...operator, reportProgress }, addDocument, input);
            await services.documentIndexer.waitUntilIdle();
            return published;
          });
          added.push(result);
          if (!result.replaced && result.name !== document.name)
            notes.push(
              `Kept ${document.name}, which came from another file. If it is outdated: foyer knowledge remove ${workspace} ${document.name}`,
            );
        }
        if (cli.json) return cli.printJson(added);
        for (const entry of added) {
          cli.print(
            `${entry.replaced ? 'Replaced' : 'Added'} ${entry.name}: ${entry.characters} characters, for ${entry.public ? 'everyone' : 'Members'}.`,
          );
        }
        for (const note of notes) cli.print(note);
        for (const isPublic of new Set(added.map((entry) => entry.public)))
          cli.print(describeAudience(workspace, isPublic));
      }),
    );

  group
    .command('list <workspace>')
    .description(listDocuments.summary)
    .action((workspace: string) =>
      cli.runOperation(listDocuments, { workspace }, (documents) =>
        formatTable(
          ['NAME', 'FOR', 'CHARACTERS', 'ADDED (UTC)'],
          documents.map((row) => [
            row.name,
            row.public ? 'everyone' : 'members',
            row.characters,
            formatUtcMinute(row.added_at),
          ]),
          `No documents. Add some with: foyer knowledge add ${workspace} FILE...`,
        ),
      ),
    );

  group
    .command('remove <workspace> <name>')
    .description(removeDocument.summary)
    .action((workspace: string, name: string) =>
      cli.withServices(async (services) => {
        const result = await executeAsOperator(services, createCliOperator(), removeDocument, { workspace, name });
        await runWithProgress(cli.io.stderr, `Removing ${name}`, () => services.documentIndexer.waitUntilIdle());
        if (cli.json) cli.printJson(result);
        else cli.print(`Removed ${result.name}.`);
      }),
    );
}
