import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { getErrorMessage } from '../api-client.ts';
import { type Reply, streamReply } from '../chat-stream.ts';
import { isOperator, type PageProps, useConsole } from '../context.ts';
import { Decision } from '../ui/approvals.tsx';
import { Card, EmptyState } from '../ui/components.tsx';

interface ChatTurn extends Reply {
  userText: string;
}

type TextView = FunctionComponent<{ text: string }>;

/** The Markdown parser is larger than the rest of the console, so only this page loads it. */
function useMarkdownView(): TextView {
  const [view, setView] = useState<TextView>(() => ({ text }: { text: string }) => <div>{text}</div>);
  useEffect(() => {
    import('../ui/markdown.tsx').then(
      ({ Markdown }) => setView(() => Markdown),
      () => {},
    );
  }, []);
  return view;
}

function Conversation({ onReset }: { onReset(): void }): VNode {
  const { refreshViewer } = useConsole();
  const MarkdownView = useMarkdownView();
  // A new session for each visit, so that the agent's history matches the page.
  const [session] = useState(() => `console ${Date.now()}`);
  const [turns, setTurns] = useState<ChatTurn[]>([]);
  const [draft, setDraft] = useState('');
  const [activeRequest, setActiveRequest] = useState<AbortController>();
  const transcript = useRef<HTMLDivElement>(null);
  useEffect(() => () => activeRequest?.abort(), [activeRequest]);
  useEffect(() => {
    if (turns.length > 0) transcript.current?.scrollTo(0, transcript.current.scrollHeight);
  }, [turns]);

  async function sendMessage(): Promise<void> {
    if (activeRequest || !draft.trim()) return;
    const controller = new AbortController();
    const updateTurn = (change: Partial<ChatTurn>): void =>
      setTurns((previousTurns) =>
        previousTurns.map((item, index) => (index === turns.length ? { ...item, ...change } : item)),
      );
    setTurns([...turns, { userText: draft, text: '', approvals: [] }]);
    setDraft('');
    setActiveRequest(controller);
    try {
      for await (const reply of streamReply(session, draft, controller.signal)) updateTurn(reply);
    } catch (error) {
      updateTurn({ errorMessage: controller.signal.aborted ? 'Stopped.' : getErrorMessage(error), approvals: [] });
      refreshViewer();
    }
    setActiveRequest(undefined);
  }

  function handleSubmit(event: Event): void {
    event.preventDefault();
    void sendMessage();
  }

  return (
    <Card
      title="Conversation"
      aside={
        <button type="button" disabled={turns.length === 0} onClick={onReset}>
          New conversation
        </button>
      }
    >
      <div class="transcript" role="log" aria-label="Messages" ref={transcript}>
        {turns.length === 0 && <EmptyState title="Ask anything">No other member sees this conversation.</EmptyState>}
        {turns.map(({ userText, text, approvals, errorMessage }, index) => (
          <div class="exchange" key={index}>
            <div class="bubble outgoing">{userText}</div>
            <div class="bubble">
              {text && <MarkdownView text={text} />}
              {approvals.map(({ id, tool, arguments: toolArguments }) => (
                <div key={id} class="approval-request">
                  <p>
                    The agent wants to use <code>{tool}</code>.
                  </p>
                  <pre>{toolArguments}</pre>
                  <Decision id={id} tool={tool} />
                </div>
              ))}
              {errorMessage && <p class="error-message">{errorMessage}</p>}
              {!text && !errorMessage && approvals.length === 0 && <span class="muted">Thinking…</span>}
            </div>
          </div>
        ))}
      </div>
      <form class="composer" onSubmit={handleSubmit}>
        <textarea
          aria-label="Message"
          placeholder="Write a message"
          rows={2}
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
          // While Korean or Chinese is being composed, Enter belongs to the input method.
          onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && handleSubmit(event)}
        />
        {activeRequest ? (
          <button key="stop" type="button" onClick={() => activeRequest.abort()}>
            Stop
          </button>
        ) : (
          <button type="submit" class="primary">
            Send
          </button>
        )}
      </form>
    </Card>
  );
}

export function Chat({ workspace }: PageProps): VNode {
  const { viewer } = useConsole();
  const [conversationKey, setConversationKey] = useState(0);
  if (!isOperator(viewer))
    return <Conversation key={conversationKey} onReset={() => setConversationKey(conversationKey + 1)} />;
  return (
    <Card>
      <EmptyState title="The operator has no chat identity">
        A chat runs as one member, with their role and memories, and the console never speaks as someone else. To try
        this workspace, give your own chat account a role in it with{' '}
        <code>foyer identity assign USER --workspace {workspace} --role admin</code>, then send <code>/console</code> to
        the bot.
      </EmptyState>
    </Card>
  );
}
