#include "confined/link/own_program.h"
