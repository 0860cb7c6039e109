/* The phases of a sandbox's start, in order. A keeper serves an operation once its phase is reached. */
#pragma once

enum phase {
    PHASE_NONE,       /* in the operation table: no keeper serves it */
    PHASE_ANY,        /* the keeper runs, if only to stop or to say why it failed */
    PHASE_CONNECTED,  /* it has a stream to the guest */
    PHASE_GREETED,    /* the guest has answered the greeting */
    PHASE_SET_UP,     /* the kits' steps are over */
    PHASE_CA_FILES,   /* the files of CAs that the variables name are written */
    PHASE_CA_BROWSER, /* Chromium's database has those CAs too */
    PHASE_READY,      /* no app of a computer file is being started */
};
