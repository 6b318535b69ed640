// A Telegram bot that makes the same model calls as Tutti does: it classifies a
// message, runs the agents side by side and merges their answers, with a
// checkpoint after each step. A message that starts with @agent skips the classifier.
import { run, sequentialize } from "@grammyjs/runner";
import { type BaseMessage, AIMessage, HumanMessage, SystemMessage } from "@langchain/core/messages";
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAI } from "@langchain/openai";
import { Bot } from "grammy";

const [token, apiRoot, baseURL, mode] = process.argv.slice(2);
// Streaming costs it more, so it streams only where that is what is measured.
const streams = mode === "stream";
const historyTurns = 40;
const editEveryMs = 1000;

const souls: Record<string, string> = { lead: "You lead.", ops: "You operate.", writer: "You write." };
const model = new ChatOpenAI({ model: "m", apiKey: "unused", configuration: { baseURL } });

type Step = { id: string; agent: string; task: string };
const text = { type: "string" };
const step = { type: "object", properties: { id: text, agent: text, task: text }, required: ["id", "agent", "task"], additionalProperties: false };
const classifier = model.withStructuredOutput<{ steps: Step[] }>(
  {
    type: "object",
    properties: { reason: text, strategy: text, steps: { type: "array", items: step } },
    required: ["reason", "strategy", "steps"],
    additionalProperties: false,
  },
  { name: "plan", method: "jsonSchema" },
);

const State = Annotation.Root({
  history: Annotation<BaseMessage[]>({ reducer: (old, more) => [...old, ...more].slice(-2 * historyTurns), default: () => [] }),
  message: Annotation<string>,
  steps: Annotation<Step[]>,
  results: Annotation<string[], string[] | null>({ reducer: (old, more) => (more ? [...old, ...more] : []), default: () => [] }),
  reply: Annotation<string>,
});
type Turn = typeof State.State;
type Config = { configurable?: { show?: (soFar: string) => void } };

async function ask(agent: string, messages: BaseMessage[], config?: Config): Promise<string> {
  const prompt = [new SystemMessage(`${souls[agent]} You are ${agent} on the team bench.`), ...messages];
  const show = config?.configurable?.show;
  if (!streams || !show) {
    return (await model.invoke(prompt)).text;
  }
  let answer = "";
  for await (const chunk of await model.stream(prompt)) {
    answer += chunk.text;
    show(answer);
  }
  return answer;
}

function answered(turn: Turn, reply: string): Partial<Turn> {
  return { reply, history: [new HumanMessage(turn.message), new AIMessage(reply)] };
}

const graph = new StateGraph(State)
  .addNode("direct", async (turn: Turn, config: Config) =>
    answered(turn, await ask(turn.message.slice(1).split(" ")[0], [...turn.history, new HumanMessage(turn.message)], config)),
  )
  .addNode("classify", async (turn: Turn) => {
    const roster = new SystemMessage(`Plan the message for these agents: ${JSON.stringify(souls)}`);
    const plan = await classifier.invoke([roster, ...turn.history.slice(-8), new HumanMessage(turn.message)]);
    return { steps: plan.steps, results: null };
  })
  .addNode("work", async (job: Step) => ({ results: [await ask(job.agent, [new HumanMessage(job.task)])] }))
  .addNode("merge", async (turn: Turn, config: Config) =>
    answered(turn, await ask("lead", [new HumanMessage([turn.message, ...turn.results].join("\n\n"))], config)),
  )
  .addConditionalEdges(START, (turn: Turn) => (turn.message.startsWith("@") ? "direct" : "classify"))
  .addConditionalEdges("classify", (turn: Turn) => turn.steps.map((job) => new Send("work", job)))
  .addEdge("work", "merge")
  .addEdge("merge", END)
  .addEdge("direct", END)
  .compile({ checkpointer: SqliteSaver.fromConnString("peer.db") });

const bot = new Bot(token, { client: { apiRoot } });
bot.use(sequentialize((ctx) => ctx.chat?.id.toString()));
bot.on("message:text", async (ctx) => {
  let draft: Promise<{ message_id: number }> | undefined;
  let shownAt = Date.now() - editEveryMs + 25;
  let shown = "";
  const say = (words: string): Promise<{ message_id: number }> => {
    shown = words;
    draft = draft?.then(async (sent) => ctx.api.editMessageText(ctx.chatId, sent.message_id, words).then(() => sent)) ?? ctx.reply(words);
    return draft;
  };
  const show = (soFar: string): void => {
    if (soFar && Date.now() - shownAt >= editEveryMs) {
      shownAt = Date.now();
      say(soFar);
    }
  };
  const turn = await graph.invoke({ message: ctx.message.text }, { configurable: { thread_id: String(ctx.chatId), show } });
  await (turn.reply === shown ? draft : say(turn.reply));
});
run(bot);
