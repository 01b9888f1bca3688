// The page of `tracectl view` and `tracectl export --format html`.
import {part} from "./dom.js";
import {isEmbedded, openEmbedded} from "./embedded.js";
import {Explorer, showWords} from "./explorer.js";
import {listenForKeys} from "./keys.js";
import {openServer} from "./server.js";

async function main() {
  const backend = await (isEmbedded() ? openEmbedded() : openServer());
  const explorer = new Explorer(backend);
  document.title = `${backend.settings.title} – tracectl`;
  part("title").textContent = backend.settings.title;
  listenForKeys(explorer);
  await explorer.show();
  await explorer.follow();
}

main().catch(error => {
  part("recording").classList.remove("loading");
  showWords(part("recording"), error);
  document.body.setAttribute("aria-busy", "false");
});
