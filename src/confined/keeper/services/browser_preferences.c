#include "confined/keeper/services/browser_preferences.h"

#include "lib/base/foreign_json.h"

/* What a person typed would show in these offers, and in later suggestions, to the agent who comes next. */
static json_t *wanted(void)
{
    return json_pack("{sb s{sb} s{sb sb}}", "credentials_enable_service", false, "profile",
                     "password_manager_leak_detection", false, "autofill", "profile_enabled", false,
                     "credit_card_enabled", false);
}

static void on_read(struct profile_file *file)
{
    const char *text = buf_text(&file->text);
    struct error err;
    if (json_has_too_many_values(text, file->text.length)) {
        fail(&err, ERR_TOO_LARGE, "%s has over %d values", file->path, FOREIGN_VALUES_MAX);
        profile_file_finish(file, NULL, &err);
        return;
    }
    AUTO_JSON json_t *old = json_load_foreign(text, file->text.length);
    /* Chromium, too, begins again when the file is damaged. */
    AUTO_JSON json_t *new = json_is_object(old) ? json_deep_copy(old) : json_object();
    AUTO_JSON json_t *ours = wanted();
    json_object_update_recursive(new, ours);
    if (json_equal(old, new))
        profile_file_finish(file, NULL, NULL);
    else
        profile_file_write(file, new);
}

struct profile_file *preferences_enforce(const struct guest_link *guest, const char *profile,
                                         profile_file_fn *done)
{
    struct profile_file *file = profile_file_create(guest, profile, "Default/Preferences", done);
    profile_file_read(file, on_read);
    return file;
}
