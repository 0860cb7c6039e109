/* What is made of a pod's status, above all in cases that a test's cluster cannot bring about. */
#include "host/placement/pod.h"
#include "lib/base/text.h"
#include "seeded.h"

#define MAIN(state) "{'status': {'containerStatuses': [{" state "}]}}"
#define UNSCHEDULED "'conditions': [{'type': 'PodScheduled', 'status': 'False', 'reason': 'Unschedulable'}]"

static void a_status_gives_a_state_and_the_clusters_reason(void **state)
{
    static const struct {
        const char *pod;
        enum pod_state state;
        const char *message;
    } cases[] = {
        {MAIN("'state': {'running': {}}, 'lastState': {'terminated': {'exitCode': 137}}"), POD_RUNNING, ""},
        {MAIN("'state': {'waiting': {'reason': 'PodInitializing'}}"), POD_STARTING,
         "its pod has not started"},
        {"{'status': {'initContainerStatuses': [{'state': {'running': {}}}]}}", POD_STARTING,
         "its pod has not started"},
        {"{'status': [7]}", POD_STARTING, "its pod has not started"},
        {"{'status': {" UNSCHEDULED "}}", POD_UNSCHEDULABLE, "no node takes its pod: Unschedulable"},
        {"{'status': {'nominatedNodeName': 'a', " UNSCHEDULED "}}", POD_STARTING,
         "no node takes its pod: Unschedulable"},
        {MAIN("'state': {'terminated': {'exitCode': 137, 'reason': 'OOMKilled'}}"), POD_FAILING,
         "its container ended with status 137: OOMKilled"},
        {MAIN("'state': {'waiting': {'reason': 'CrashLoopBackOff'}}, "
              "'lastState': {'terminated': {'reason': 'StartError', 'message': 'no /bin/sh\\n'}}"),
         POD_FAILING, "its container does not run: StartError: no /bin/sh"},
        {"{'status': {'phase': 'Failed', 'reason': 'Evicted', 'message': 'Low on memory. '}}", POD_ENDED,
         "its pod has ended: Evicted: Low on memory."},
        {"{'status': {'phase': 'Failed', 'reason': 'DeadlineExceeded'}}", POD_ENDED,
         "its pod has ended: DeadlineExceeded"},
        {"{'metadata': {'deletionTimestamp': 'now'}, 'status': {'conditions': "
         "[{'type': 'DisruptionTarget', 'status': 'True', 'reason': 'PreemptionByScheduler'}]}}",
         POD_ENDED, "its pod was deleted: PreemptionByScheduler"},
    };
    FOR_EACH(each, cases) {
        AUTO_FREE char *text = xstrdup(each->pod);
        for (char *quote = text; (quote = strchr(quote, '\''));)
            *quote = '"';
        AUTO_JSON json_t *pod = json_loads(text, 0, NULL);
        struct error why = {0};
        assert_non_null(pod);
        assert_int_equal(pod_judge(pod, &why), each->state);
        assert_string_equal(why.message, each->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_status_gives_a_state_and_the_clusters_reason)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
