// A table that follows a list on the server while its panel is shown.
import { call } from "./api.js";
import { setText } from "./dom.js";
import { poll } from "./poll.js";

const REFRESH_MS = 2000;

/** `show` fills the rows of `view` from the answer at `path`. */
export function followListing(view, path, show) {
  view.table.hidden = view.none.hidden = true;
  return poll(REFRESH_MS, async () => {
    if (view.root.hidden) return;
    try {
      show(await call("GET", path));
      view.table.hidden = !view.rows.childElementCount;
      view.none.hidden = !view.table.hidden;
      setText(view.problem, "");
    } catch (error) {
      setText(view.problem, error.message);
    }
  });
}
