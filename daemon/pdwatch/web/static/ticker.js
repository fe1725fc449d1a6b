// A worker, because a hidden tab's own timers slow to one a minute and its title must still show an alarm.
setInterval(() => postMessage(null), 500);
