#!/bin/sh
# OpenCode's client for Gemini reads another variable.
if [ -n "${GEMINI_API_KEY-}" ]; then
    export GOOGLE_GENERATIVE_AI_API_KEY="${GOOGLE_GENERATIVE_AI_API_KEY:-$GEMINI_API_KEY}"
fi
