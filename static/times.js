// Times by the reader's own clock and calendar.

const DAY_MS = 86_400_000;
const NEAR_DAYS = 7; // an older time is shown as its date

const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });
const midnight = (date) => new Date(date).setHours(0, 0, 0, 0);

function ago(date) {
  const now = new Date();
  const minutes = Math.floor((now - date) / 60_000);
  const days = Math.round((midnight(now) - midnight(date)) / DAY_MS);
  if (minutes < 1) return relative.format(0, "second");
  if (minutes < 60) return relative.format(-minutes, "minute");
  if (!days) return relative.format(-Math.floor(minutes / 60), "hour");
  return days < NEAR_DAYS ? relative.format(-days, "day") : date.toLocaleDateString(language, { dateStyle: "medium" });
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = ago(date);
    time.title = date.toLocaleString(language, { timeZoneName: "short" });
  }
}

// The server groups sessions by day.
document.cookie = `turnleaf_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
showTimes(document);
document.addEventListener("htmx:afterSwap", ({ target }) => showTimes(target));
setInterval(showTimes, 20_000, document);
