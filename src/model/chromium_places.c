#include "model/chromium_places.h"

const struct chromium_place chromium_places[] = {
    {INSIDE, "chromium-headless-shell", true},
    {INSIDE, "chromium", false},
    {INSIDE, "google-chrome", false},
    {IN_PLAYWRIGHT, "chromium_headless_shell-*/chrome-*/*headless[-_]shell", true},
    {ON_HOST, "/opt/google/chrome/chrome", false},
    {IN_PLAYWRIGHT, "chromium-*/chrome-linux*/chrome", false},
    {INSIDE, "chromium-browser", false}, /* last, as on Ubuntu it only calls the snap */
};
