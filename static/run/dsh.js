// The files that `turnleaf setup` of release 0.2.0 wrote name this path, and dsh does not start without it.
export * from "../plugins/dsh/index.js";
