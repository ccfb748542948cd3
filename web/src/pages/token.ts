// What is shown in place of a page when the token is missing or wrong.
import { h, note } from "../ui/dom";
import { fieldRow } from "../ui/fields";

export function tokenForm() {
  const input = h("input", { id: "token", spellcheck: "false", autocomplete: "off" });
  const open = () => {
    const typed = input.value.trim();
    const pasted = /[?&]token=([^&#]*)/.exec(typed);
    location.search = `?token=${pasted ? pasted[1] : encodeURIComponent(typed)}`;
  };
  input.addEventListener("keydown", (event) => event.key === "Enter" && open());
  const hasOne = new URLSearchParams(location.search).has("token");
  return h(
    "section",
    { class: "card empty" },
    h("h2", {}, hasOne ? "This token is not the server's" : "This server needs its token"),
    note(
      "Open the address that perfsmith serve printed, or paste it here. ",
      "The token changes each time the server starts, unless it has a --token-file.",
    ),
    fieldRow(
      h("label", { class: "grow" }, "Address or token", input),
      h("button", { onclick: open }, "Open"),
    ),
  );
}
