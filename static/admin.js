// Sends a note's form only while the sign-in lasts, since the way through /login would lose its text.

import { ask, report, troubleOf } from "./requests.js";

const form = document.querySelector("#note_form");
let checked = false;

form.addEventListener("submit", async (event) => {
  if (checked) return;
  event.preventDefault();
  const trouble = troubleOf(await ask("/api/sessions?limit=1"));
  report(trouble, form.querySelector(".submit-row"));
  if (trouble) return;
  checked = true;
  form.requestSubmit(event.submitter);
  checked = false;
});
