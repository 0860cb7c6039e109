#pragma once

#include "confined/tools/core/artifacts.h"

#define monitor_move_artifact artifact_move_in
