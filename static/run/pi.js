// The files that `turnleaf setup` of release 0.2.0 wrote name this path, and pi does not start without it.
export { default } from "../plugins/pi/index.js";
