/*
 * The display: one Xvnc, which a live browser and a desktop share. It is a service that nobody starts by
 * name: it is up while another stands on it.
 */
#pragma once

#include "confined/keeper/services/service.h"
#include "confined/tools/core/picture.h"
#include "model/protocol/inside.h"

#define DISPLAY_NAME ":1"
#define DISPLAY_RFB_SOCKET SERVICE_RUNTIME "/vnc.sock"
#define DISPLAY_PROGRAM "Xtigervnc"
#define DISPLAY_PACKAGE "tigervnc-standalone-server"

extern const struct service_kind display_service;

/* Where the display wants a cookie, this tells programs where it is. */
void display_add_variables(const struct keeper *keeper, json_t *env);
/* The --size of the display, a browser or a desktop. */
struct size service_size(const struct service *service);
/* For a `start` that will use the display: takes over the size of its other user, or refuses another. */
int display_settle_size(const struct keeper *keeper, const char *kind, json_t *arguments, struct error *err);
/* Adds what the display offers to the `status` entry of a ready service that stands on it. */
void display_describe(struct keeper *keeper, json_t *entry);
