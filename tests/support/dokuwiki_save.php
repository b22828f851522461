<?php
// Saves the pages that standard input lists as JSON, as the wiki's editor does. An empty text deletes a page.

define('DOKU_CONF', get_cfg_var('site_folder') . '/conf/');
define('DOKU_INC', $argv[1] . '/');
define('NOSESSION', 1);
$_SERVER += ['HTTP_HOST' => '127.0.0.1', 'SERVER_PORT' => 80];  // Its cache asks for them.
require DOKU_INC . 'inc/init.php';

foreach (json_decode(stream_get_contents(STDIN), true) as $ID => $text) {
    saveWikiText($ID, $text, 'Edited');
    idx_addPage($ID);  // For backlinks and search.
}
