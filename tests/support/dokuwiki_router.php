<?php
// Runs before each request under `php -S`. It points DokuWiki at the test's folder, and is the server's side of the
// files that real_site.py describes.

define('SITE_FOLDER', get_cfg_var('site_folder'));
define('SITE_PAGES_LEFT', SITE_FOLDER . '/pages_left');
define('DOKU_CONF', SITE_FOLDER . '/conf/');

// The login cookie holds the encrypted password, and logs in again when the session is gone. So its key goes too.
function site_end_sessions() {
    array_map('unlink', [...glob(SITE_FOLDER . '/sessions/*'), ...glob(SITE_FOLDER . '/data/meta/_htcookiesalt2')]);
}

function site_action() {
    global $ACT, $INFO;
    if ($_SERVER['REQUEST_METHOD'] === 'POST' && isset($_POST['u'])) return 'login';
    if (($_GET['do'] ?? $_POST['do'] ?? '') === 'logout') return 'logout';
    return $ACT === 'show' && !empty($INFO['exists']) && http_response_code() === 200 ? 'private' : null;
}

function site_set_cookies() {
    $cookies = [];
    foreach (headers_list() as $header) {
        if (preg_match('/^Set-Cookie: ([^=]+)=([^;]+)/i', $header, $found) && $found[2] !== 'deleted') {
            $cookies[$found[1]] = $found[2];
        }
    }
    return (object) $cookies;
}

function site_record() {
    $entry = [
        'time' => $_SERVER['REQUEST_TIME_FLOAT'],
        'method' => $_SERVER['REQUEST_METHOD'],
        'path' => $_SERVER['REQUEST_URI'],
        'status' => http_response_code(),
        'user' => $_SERVER['REMOTE_USER'] ?? null,
        'action' => site_action(),
        'set_cookies' => site_set_cookies(),
    ];
    file_put_contents(SITE_FOLDER . '/requests.jsonl', json_encode($entry) . "\n", FILE_APPEND);
    if ($entry['action'] === 'private' && file_exists(SITE_PAGES_LEFT)) {
        file_put_contents(SITE_PAGES_LEFT, (int) file_get_contents(SITE_PAGES_LEFT) - 1);
    }
}

if (file_exists(SITE_PAGES_LEFT) && (int) file_get_contents(SITE_PAGES_LEFT) <= 0) {
    unlink(SITE_PAGES_LEFT);
    site_end_sessions();
}
register_shutdown_function('site_record');

if ($site_failure = @file_get_contents(SITE_FOLDER . '/failure')) {
    http_response_code((int) $site_failure);
    return true;
}

// Left to itself, the server would answer an unknown path with index.php, and log a static file before its status is set.
$site_path = explode('?', $_SERVER['REQUEST_URI'])[0];
if ($site_path !== '/' && !is_file($_SERVER['DOCUMENT_ROOT'] . $site_path)) {
    http_response_code(404);
    return true;
}
http_response_code(200);
return false;
