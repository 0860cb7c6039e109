/*
 * A page decides how much it logs, and Chromium drops a client that falls too far behind. So messages come
 * over a connection of their own: no call queues behind them, and if it breaks it is simply made again.
 * Enabling the Runtime and Log domains replays what a document has logged so far, so no tab need wait.
 */
#include "confined/tools/browser/console.h"

#include "lib/base/text.h"

enum {
    MESSAGES_MAX = 200,      /* for each tab */
    MESSAGES_SHARED = 10000, /* divided among the tabs, once there are many */
    SESSIONS_MAX = 2000,
    EVENT_MAX = 4 << 20,
    RECONNECT_MS = 250,
    CATCH_UP_MS = 1000,
};

struct console {
    struct page *page;
    struct cdp *cdp;  /* closed while `reconnect` runs */
    json_t *logs;     /* a tab's id -> {"messages", "dropped"} */
    json_t *sessions; /* the session of a tab, or of one of its frames -> the tab's id */
    int64_t ignore_before;
    bool broke;
    struct timer *reconnect;
};

static json_t *empty_log(void)
{
    return json_pack("{s[] si}", "messages", "dropped", 0);
}

static void count_dropped(json_t *log)
{
    json_integer_set(json_object_get(log, "dropped"), json_get_integer(log, "dropped", 0) + 1);
}

static const char *tab_of(const struct console *console, const char *session)
{
    return session ? json_get_string(console->sessions, session, NULL) : NULL;
}

/* Drops the oldest message if the log has more than its share. */
static bool drop_excess(const struct console *console, json_t *log)
{
    json_t *messages = json_object_get(log, "messages");
    size_t count = json_array_size(messages);
    if (count <= MESSAGES_MAX && count * json_object_size(console->logs) <= MESSAGES_SHARED)
        return false;
    json_array_remove(messages, 0);
    count_dropped(log);
    return true;
}

/* The others' shares get smaller. */
static void add_log(struct console *console, const char *tab)
{
    json_object_set_new(console->logs, tab, empty_log());
    const char *other;
    json_t *log;
    json_object_foreach(console->logs, other, log)
        while (drop_excess(console, log))
            continue;
}

static void record(struct console *console, const char *session, json_t *message)
{
    json_t *log = json_object_get(console->logs, tab_of(console, session));
    json_array_append_new(json_object_get(log, "messages"), message);
    /* The page keeps each logged object alive for us until told otherwise. */
    if (drop_excess(console, log) && json_get_integer(log, "dropped", 0) % MESSAGES_MAX == 0)
        cdp_send(console->cdp, session, "Runtime.releaseObjectGroup",
                 json_pack("{ss}", "objectGroup", "console"));
}

static void clear_page(struct console *console, const char *session)
{
    cdp_send(console->cdp, session, "Runtime.discardConsoleEntries", NULL);
    cdp_send(console->cdp, session, "Log.clear", NULL);
}

/* A page that still has such a message was not yet attached when the others were cleared. */
static bool is_wanted(struct console *console, const char *session, const json_t *event)
{
    bool wanted = json_number_value(json_object_get(event, "timestamp")) >= (double)console->ignore_before;
    if (!wanted && console->ignore_before != INT64_MAX && tab_of(console, session))
        clear_page(console, session);
    return wanted;
}

static void on_call(void *context, const char *session, json_t *params)
{
    if (is_wanted(context, session, params))
        record(context, session, console_message_from_call(params));
}

static void on_exception(void *context, const char *session, json_t *params)
{
    if (is_wanted(context, session, params))
        record(context, session, console_message_from_exception(params));
}

static void on_log(void *context, const char *session, json_t *params)
{
    if (is_wanted(context, session, json_object_get(params, "entry")))
        record(context, session, console_message_from_log(params));
}

static void attach_to_all(struct console *console, const char *session, const char *type)
{
    cdp_send(console->cdp, session, "Target.setAutoAttach", cdp_auto_attach_params(type, false));
}

static void on_attached(void *context, const char *parent, json_t *params)
{
    struct console *console = context;
    RECORD_FROM(cdp_target_event, event, params);
    const char *session = event.session, *tab = parent ? tab_of(console, parent) : event.target.id;
    if (!tab || !*tab || strlen(tab) >= CDP_ID_SIZE || strlen(session) >= CDP_ID_SIZE ||
        json_object_size(console->sessions) >= SESSIONS_MAX)
        return;
    if (!json_object_get(console->logs, tab)) {
        if (json_object_size(console->logs) >= SESSIONS_MAX)
            return;
        add_log(console, tab);
    } else if (console->broke) { /* a replay would repeat what we have, and what broke the connection */
        clear_page(console, session);
    }
    json_object_set_new(console->sessions, session, json_string(tab));
    cdp_send(console->cdp, session, "Runtime.enable", NULL);
    cdp_send(console->cdp, session, "Log.enable", NULL);
    attach_to_all(console, session, "iframe");
}

static void on_detached(void *context, const char *parent, json_t *params)
{
    struct console *console = context;
    RECORD_FROM(cdp_target_event, event, params);
    json_object_del(console->sessions, event.session);
    if (!parent)
        json_object_del(console->logs, event.id);
}

static void hang_up(struct console *console)
{
    cdp_close(console->cdp, FAILURE(ERR_UNAVAILABLE, "the console's connection has ended"));
}

static void on_lost(void *context, const struct error *why)
{
    struct console *console = context;
    hang_up(console);
    console->broke = true;
    json_object_clear(console->sessions);
    const char *tab;
    json_t *log;
    json_object_foreach(console->logs, tab, log)
        count_dropped(log);
    timer_start(console->reconnect, RECONNECT_MS);
}

static void connect_console(struct console *console)
{
    console->cdp = page_connect_aside(console->page, EVENT_MAX, on_lost, console);
    cdp_subscribe(console->cdp, "Target.attachedToTarget", on_attached, console);
    cdp_subscribe(console->cdp, "Target.detachedFromTarget", on_detached, console);
    cdp_subscribe(console->cdp, "Runtime.consoleAPICalled", on_call, console);
    cdp_subscribe(console->cdp, "Runtime.exceptionThrown", on_exception, console);
    cdp_subscribe(console->cdp, "Log.entryAdded", on_log, console);
    attach_to_all(console, NULL, "page");
}

static void on_reconnect(void *context)
{
    struct console *console = context;
    const char *tab;
    json_t *log;
    void *next;
    json_object_foreach_safe(console->logs, next, tab, log)
        if (!page_find_tab(console->page, tab))
            json_object_del(console->logs, tab);
    cdp_destroy(console->cdp);
    connect_console(console);
}

struct console *console_create(struct page *page)
{
    struct console *console = NEW(struct console);
    *console = (struct console){.page = page,
                                .logs = json_object(),
                                .sessions = json_object(),
                                .reconnect = timer_new(on_reconnect, console)};
    connect_console(console);
    return console;
}

void console_destroy(struct console *console)
{
    if (!console)
        return;
    hang_up(console);
    cdp_destroy(console->cdp);
    timer_destroy(console->reconnect);
    json_decref(console->logs);
    json_decref(console->sessions);
    free(console);
}

void console_ignore_before(struct console *console, int64_t milliseconds)
{
    console->ignore_before = milliseconds;
}

void console_clear_pages(struct console *console)
{
    const char *session;
    const json_t *tab;
    json_object_foreach(console->sessions, session, tab)
        clear_page(console, session);
}

static void report(struct job *job, json_t *unused)
{
    const struct tab *tab = page_active_tab(job->toolset->page);
    const json_t *log = tab ? json_object_get(job->toolset->console->logs, tab->id) : NULL;
    job_finish(job, log ? json_deep_copy(log) : empty_log());
}

/* A round trip to the page first brings in all that it has logged, unless it cannot answer. */
void run_browser_console(struct job *job)
{
    struct console *console = job->toolset->console;
    const struct tab *tab = page_active_tab(console->page);
    const char *session, *found = NULL;
    const json_t *id;
    /* A tab's own session was added before those of its frames. */
    json_object_foreach(console->sessions, session, id)
        if (!found && tab && streq(json_string_value(id), tab->id))
            found = session;
    bool answers = found && !tab->crashed && !page_dialog_tab(console->page, tab);
    job_ask(job, console->cdp, answers ? found : NULL,
            answers ? "Runtime.getIsolateId" : "Browser.getVersion", NULL, CATCH_UP_MS, report);
}
